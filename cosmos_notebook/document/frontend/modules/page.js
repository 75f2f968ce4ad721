// One open notebook in one browser tab: its parts, and the events that they follow.

import { Offers, WaitingNotices } from "./buttons.js";
import { Cells } from "./cells.js";
import { Changes } from "./changes.js";
import { Channel } from "./channel.js";
import { Editor } from "./editor.js";
import { Executions } from "./executions.js";
import { Marks } from "./marks.js";
import { resultsOf } from "./opened.js";
import { perform } from "./operations.js";
import { Talk } from "./panel/talk.js";
import { isInPanel, isPrompt } from "./prompts.js";
import { look } from "./reading.js";
import { Turns } from "./turns.js";

const CELL_LINK = "#cell-id=";

export class Page {
  // The kernel addresses one page by this, so each edit is made once.
  id = Math.random().toString(36).slice(2);
  executions = new Executions();
  opened = {};

  constructor(app, context, { documents, dialogs, panel }) {
    this.context = context;
    this.session = context.sessionContext;
    this.panel = panel;
    this.channel = new Channel(context, {
      stamp: () => this.stamp,
      perform: (request) => perform(this, request),
      restarted: () => this.forget(),
    });
    const nodesOf = (cell) => this.nodes(cell);
    this.cells = new Cells(app, context);
    this.offers = new Offers(nodesOf, (cell, label) => this.channel.tell({ op: "act", cell, label }));
    this.notices = new WaitingNotices(nodesOf, (cell) => this.revealDialog(cell));
    this.marks = new Marks(this.cells);
    this.editor = new Editor(this.cells, this.offers);
    this.changes = new Changes(this, documents);
    this.turns = new Turns(this);
    this.talk = new Talk(this);
    this.talk.node.addEventListener("click", (event) => this.click(event), true);
    this.listen(dialogs);
    this.attach();
  }

  get stamp() {
    const shared = Boolean(this.context.model.collaborative);
    return { page: this.id, notebook: this.session.session?.id, edits: this.editor.edits, shared };
  }

  nodes(cell) {
    const widgets = isInPanel(cell) ? [this.talk.entries.get(cell)] : this.cells.widgets(cell);
    return widgets.filter(Boolean).map((each) => each.node);
  }

  addView(view) {
    this.cells.views.add(view);
    view.disposed.connect(() => {
      this.cells.views.delete(view);
      // A cell's output comes through the view that ran it.
      for (const cell of this.turns.running.keys()) if (!isInPanel(cell)) this.channel.tell({ op: "lost", cell });
    });
    view.node.addEventListener("click", (event) => this.click(event), true);
    view.content.activeCellChanged.connect(() => this.talk.refresh());
    view.revealed.then(() => this.redraw());
  }

  listen(dialogs) {
    const { session, context, channel } = this;
    session.kernelChanged.connect(() => this.attach());
    session.iopubMessage.connect((_, message) => channel.hear(message));
    session.statusChanged.connect((_, status) => /restarting|dead/.test(status) && this.forget());
    session.connectionStatusChanged.connect((_, status) => {
      if (status !== "connected") return;
      dialogs.revive();
      channel.greet();
    });
    context.ready.then(() => (this.opened = resultsOf(this.cells)));
    context.ready.then(() => this.turns.noteOpened());
    context.model.cells.changed.connect(() => requestAnimationFrame(() => this.redraw()));
    const leave = () => channel.tell({ op: "bye" });
    window.addEventListener("pagehide", leave);
    context.disposed.connect(() => {
      leave();
      this.turns.running.clear();
      this.forget();
      this.talk.dispose();
      window.removeEventListener("pagehide", leave);
    });
  }

  attach() {
    const kernel = this.session.session?.kernel;
    if (kernel === this.channel.kernel) return;
    this.forget();
    this.channel.kernel = kernel;
    if (!kernel) return;
    this.stampExecutions(kernel);
    this.channel.greet();
  }

  stampExecutions(kernel) {
    const execute = kernel.requestExecute.bind(kernel);
    kernel.requestExecute = (content, dispose, { panel, ...metadata } = {}) => {
      const { cells, executions } = this;
      const cell = metadata.cellId;
      this.offers.remove(cell);
      this.turns.stop(cell, !executions.wentWithOthers(cell));
      // A large notebook is busy drawing once a cell runs, and would be slow to answer.
      const startsNow = !executions.unfinished.size && kernel.status === "idle" && isPrompt(content.code);
      const after = cells.shared.cells[cells.position(cell) - 1]?.id ?? null;
      const staleAbove = this.marks.staleAbove(cell);
      const auggie = { ...this.stamp, after, staleAbove, panel, look: startsNow ? look(cells) : null };
      const future = execute(content, dispose, { ...metadata, auggie });
      executions.note(cell, future);
      return future;
    };
  }

  redraw() {
    if (this.context.isDisposed) return;
    this.offers.redraw();
    this.marks.redraw();
  }

  forget() {
    this.marks.showStale([]);
    this.channel.forget();
    this.turns.abandon();
    this.offers.clear();
    this.notices.clear();
    this.talk.forgetKernel();
  }

  revealDialog(cell) {
    if (!isInPanel(cell)) return this.cells.reveal(cell, ".auggie-dialog");
    this.cells.app.shell.activateById(this.cells.view.id);
    this.panel.open(this.talk);
    this.nodes(cell)[0]?.querySelector(".auggie-dialog")?.scrollIntoView({ block: "end" });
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
