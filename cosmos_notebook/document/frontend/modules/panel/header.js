// The top of a talk: who answers, what it has cost, and the way to a first model.

import { button, element } from "../dom.js";

const LOCAL_SERVER = "%auggie connect http://localhost:11434";

export class Header {
  node = element("div", "auggie-header");
  setUp = element("div", "auggie-set-up", { role: "status" });

  constructor(talk) {
    this.talk = talk;
    this.name = element("span", "auggie-name");
    this.facts = element("div", "auggie-facts", { role: "status" });
    this.stop = button("Stop", () => talk.stop());
    this.undo = button("Undo", () => talk.send("%auggie undo"));
    this.undo.title = "Take back the latest turn";
    const fresh = button("New", () => talk.send("%auggie new"));
    fresh.title = "Start a new conversation";
    fresh.setAttribute("aria-label", "New conversation");
    const row = element("div", "auggie-row");
    row.append(this.name, this.stop, this.undo, fresh);
    this.node.append(row, this.facts);
  }

  showStatus({ facts, problem, advice }) {
    this.facts.textContent = facts.join(" · ");
    const { talk } = this;
    const connect = () => talk.draft(LOCAL_SERVER);
    const ways = {
      agent: [button("Install the agent", () => talk.send("%auggie install"))],
      model: [button("Give a provider's key", () => talk.send("%auggie login")), button("Use a server", connect)],
    };
    this.advise(advice, ways[problem]);
  }

  advise(text, buttons = []) {
    this.setUp.replaceChildren(...(text ? [element("p", "", { textContent: text }), ...buttons] : []));
  }

}
