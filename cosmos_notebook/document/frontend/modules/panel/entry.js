// One message in the panel, and what came of it.

import { element } from "../dom.js";
import { jupyter } from "../jupyter.js";

export class Entry extends jupyter.Panel {
  trusted = true;

  // The notebook's own `rendermime` has its widget manager, so dialogs work here.
  constructor(source, rendermime) {
    super();
    this.addClass("auggie-entry");
    this.node.setAttribute("role", "article");
    this.said = element("div", "auggie-said", { textContent: source.replace(/^%%auggie\s*/, "").trim() });
    this.state = element("div", "auggie-state");
    const node = element("div", "");
    node.append(this.said, this.state);
    this.addWidget(new jupyter.Widget({ node }));
    this.area = new jupyter.OutputArea({ model: new jupyter.OutputAreaModel({ trusted: true }), rendermime });
    this.addWidget(this.area);
  }

  get outputs() {
    return this.area.model;
  }

  say(state) {
    this.state.textContent = state;
  }
}
