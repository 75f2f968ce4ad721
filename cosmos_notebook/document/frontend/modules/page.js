// One open notebook in one browser tab: its parts, and the events that they follow.

import { Offers, WaitingNotices } from "./buttons.js";
import { Cells } from "./cells.js";
import { Channel } from "./channel.js";
import { Editor } from "./editor.js";
import { Executions } from "./executions.js";
import { perform } from "./operations.js";
import { isPrompt } from "./prompts.js";
import { look } from "./reading.js";

const CELL_LINK = "#cell-id=";

export class Page {
  // The kernel addresses one page by this, so each edit is made once.
  id = Math.random().toString(36).slice(2);
  executions = new Executions();

  constructor(app, panel) {
    this.panel = panel;
    this.session = panel.sessionContext;
    this.channel = new Channel(
      panel,
      () => this.stamp,
      (request) => perform(this, request),
    );
    this.cells = new Cells(app, panel);
    this.offers = new Offers(this.cells, (cell, label) => this.channel.tell({ op: "act", cell, label }));
    this.notices = new WaitingNotices(this.cells);
    this.editor = new Editor(this.cells, this.offers);
  }

  get stamp() {
    return { page: this.id, notebook: this.session.session?.id, edits: this.editor.edits };
  }

  start() {
    const { session, panel, channel } = this;
    session.kernelChanged.connect(() => this.attach());
    session.iopubMessage.connect((_, message) => channel.hear(message));
    session.statusChanged.connect((_, status) => /restarting|dead/.test(status) && this.forget());
    session.connectionStatusChanged.connect((_, status) => status === "connected" && channel.greet());
    const leave = () => channel.tell({ op: "bye" });
    window.addEventListener("pagehide", leave);
    panel.disposed.connect(() => {
      leave();
      this.forget();
      window.removeEventListener("pagehide", leave);
    });
    panel.node.addEventListener("click", (event) => this.click(event), true);
    this.attach();
  }

  attach() {
    this.forget();
    const kernel = this.session.session?.kernel;
    this.channel.kernel = kernel;
    if (!kernel) return;
    this.stampExecutions(kernel);
    this.channel.greet();
  }

  stampExecutions(kernel) {
    const execute = kernel.requestExecute.bind(kernel);
    kernel.requestExecute = (content, dispose, metadata) => {
      this.offers.remove(metadata?.cellId);
      // A large notebook is busy drawing once a cell runs, and would be slow to answer.
      const startsNow = !this.executions.unfinished && kernel.status === "idle" && isPrompt(content.code);
      const auggie = { ...this.stamp, look: startsNow ? look(this.cells) : null };
      const future = execute(content, dispose, { ...metadata, auggie });
      this.executions.note(metadata?.cellId, future);
      return future;
    };
  }

  forget() {
    this.channel.forget();
    this.offers.clear();
    this.notices.clear();
  }

  click(event) {
    const link = event.target.closest?.(`.auggie a[href^="${CELL_LINK}"]`);
    if (link) {
      event.preventDefault();
      event.stopPropagation();
      this.cells.reveal(decodeURIComponent(link.getAttribute("href").slice(CELL_LINK.length)));
    }
    // The kernel hears no click while it runs the agent's Python.
    if (event.target.closest?.(".auggie-interrupts")) this.channel.kernel?.interrupt();
  }
}
