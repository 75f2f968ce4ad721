// One notebook's talk in the side panel.

import { button, element } from "../dom.js";
import { jupyter } from "../jupyter.js";
import { PANEL } from "../prompts.js";
import { Entry } from "./entry.js";
import { Header } from "./header.js";
import { Outbox } from "./outbox.js";

const LOAD_EXT = "%load_ext cosmos_notebook";
const REOPEN_MS = 1000;
const MAX_SELECTED = 4000;
const HINT =
  "Ask about this notebook, or say what to change. It knows the cell and the text that you have selected. " +
  "Only its edits stay in the notebook.";

export class Talk extends jupyter.Panel {
  entries = new Map();
  isOpen = false; // Whether this kernel knows of it.
  followsTheEnd = true;

  constructor(page) {
    super();
    this.page = page;
    this.addClass("auggie-talk");
    this.header = new Header(this);
    this.outbox = new Outbox(page);
    this.list = new jupyter.Panel();
    this.earlier = button("Show earlier turns", () => this.askForEarlier(), "auggie-earlier");
    this.earlier.hidden = true;
    this.addWidget(new jupyter.Widget({ node: this.header.node }));
    this.addWidget(this.scroller());
    this.addWidget(new jupyter.Widget({ node: this.composer() }));
    page.session.statusChanged.connect(() => this.refresh(), this);
    page.context.pathChanged.connect(() => this.tellOfNotebook(), this);
    this.refresh();
  }

  scroller() {
    const scroller = new jupyter.Panel();
    const { node } = scroller;
    const top = element("div", "");
    top.append(element("p", "auggie-hint", { textContent: HINT }), this.earlier);
    scroller.addClass("auggie-entries");
    Object.assign(node, { role: "log", tabIndex: 0, ariaLabel: "The talk so far" });
    scroller.addWidget(new jupyter.Widget({ node: top }));
    scroller.addWidget(this.list);
    let lastTop = 0;
    node.addEventListener("scroll", () => {
      const isAtTheEnd = node.scrollHeight - node.scrollTop - node.clientHeight < 30;
      if (isAtTheEnd || node.scrollTop < lastTop) this.followsTheEnd = isAtTheEnd;
      lastTop = node.scrollTop;
    });
    const sizes = new ResizeObserver(() => this.followsTheEnd && node.scrollTo(0, node.scrollHeight));
    sizes.observe(this.list.node);
    sizes.observe(node);
    return scroller;
  }

  composer() {
    const node = element("div", "auggie-composer");
    this.input = element("textarea", "auggie-input", { placeholder: "Ask Auggie", ariaLabel: "Ask Auggie", rows: 2 });
    this.input.value = sessionStorage.getItem(this.draftKey) ?? "";
    this.input.oninput = () => this.keepDraft();
    this.input.onfocus = () => this.refresh();
    this.input.onkeydown = (event) => this.key(event);
    this.place = element("div", "auggie-facts");
    node.append(this.header.setUp, this.input, this.place);
    return node;
  }

  get draftKey() {
    return `auggie:draft:${this.page.context.path}`;
  }

  // What has not reached the kernel yet outlives a reload.
  keepDraft() {
    const unsent = [...this.outbox.waiting.map((each) => each.text), this.input.value];
    sessionStorage.setItem(this.draftKey, unsent.filter(Boolean).join("\n"));
  }

  key(event) {
    const { app, view } = this.page.cells;
    if (event.key === "Escape") app.shell.activateById(view.id);
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    const text = this.input.value.trim();
    this.input.value = "";
    if (text) this.send(text);
  }

  focus() {
    this.input.focus();
  }

  draft(text) {
    this.input.value = [text, this.input.value].filter(Boolean).join("\n");
    this.keepDraft();
    this.focus();
  }

  async open() {
    const problem = await this.outbox.load();
    if (problem) this.header.advise(problem);
    if (problem || this.isOpen || this.isDisposed) return;
    this.isOpen = true;
    this.tellOfNotebook();
  }

  tellOfNotebook() {
    const { channel, context, cells } = this.page;
    if (this.isOpen) channel.tell({ op: "open", path: context.path, cells: cells.all.map((each) => each.id) });
    this.refresh();
  }

  forgetKernel() {
    this.isOpen = false;
    this.outbox.forgetKernel();
    // Once the new kernel has had the time to start, and a Run All to be sent.
    setTimeout(() => !this.isDisposed && this.page.panel.isVisible && this.isVisible && this.open(), REOPEN_MS);
  }

  send(text, where = this.where()) {
    const id = PANEL + Math.random().toString(36).slice(2);
    const code = /^%%?auggie\b/.test(text) ? text : `%%auggie\n${text}`;
    const entry = this.entry(id, code);
    entry.say("Waiting for the kernel");
    this.followsTheEnd = true;
    this.outbox.add({ id, text, code, entry, where });
    this.refresh();
  }

  sendAbout(cell, text) {
    this.page.panel.open(this);
    this.send(text, { ...this.where(), cell, text: "" });
  }

  giveBack(message) {
    this.entries.delete(message.id);
    message.entry.dispose();
    this.draft(message.text);
  }

  where() {
    const { view, all } = this.page.cells;
    const cell = view?.content.activeCell;
    const last = all.findLast((each) => each.sharedModel.getSource().trim());
    return { cell: cell?.model.id, text: selectedIn(cell).slice(0, MAX_SELECTED), last: last?.id };
  }

  stop() {
    const { turns, channel } = this.page;
    for (const message of this.outbox.waiting.splice(0).reverse()) this.giveBack(message);
    // The kernel hears no message while it runs the agent's Python, or a subcommand.
    const isDeaf = [...turns.running.keys()].some((cell) => this.page.nodes(cell)[0]?.querySelector(".auggie-interrupts"));
    if (isDeaf) channel.kernel?.interrupt();
    for (const cell of turns.running.keys()) channel.tell({ op: "stop", cell, quietly: cell.startsWith(PANEL) });
    this.refresh();
    this.focus();
  }

  entry(id, source, at = this.list.widgets.length) {
    if (!this.entries.has(id)) {
      this.entries.set(id, new Entry(source, this.page.cells.view.content.rendermime));
      this.list.insertWidget(at, this.entries.get(id));
    }
    return this.entries.get(id);
  }

  showStored({ entries, more }) {
    const unknown = entries.filter((each) => !this.entries.has(each.id));
    for (const [at, { id, source, outputs }] of unknown.entries()) this.entry(id, source, at).outputs.fromJSON(outputs);
    if (unknown.length) this.oldest = unknown[0].id;
    if (unknown.length || !more) this.earlier.hidden = !more;
    this.page.offers.redraw();
  }

  askForEarlier() {
    this.followsTheEnd = false;
    this.open().then(() => this.page.channel.tell({ op: "earlier", before: this.oldest }));
  }

  showStatus(status) {
    this.header.showStatus(status);
  }

  // A turn as a cell. That has to run without the panel too.
  keep({ cell, source, after }) {
    const { cells, editor } = this.page;
    editor.insert({ after, content: { id: cell, cell_type: "code", source } });
    const above = cells.shared.cells.slice(0, cells.position(cell));
    if (!above.some((each) => each.getSource().includes(LOAD_EXT))) {
      editor.insert({ after: above.at(-1)?.id ?? null, content: { id: `load-${cell}`, cell_type: "code", source: LOAD_EXT } });
    }
    cells.run(cell);
    cells.reveal(cell);
  }

  refresh() {
    const { context, session, turns, cells } = this.page;
    const { waiting, isSending } = this.outbox;
    const isWorking = turns.running.size > 0;
    this.header.name.textContent = context.path.split("/").at(-1);
    this.header.stop.disabled = !isWorking && !waiting.length;
    this.header.undo.disabled = isWorking;
    const isBusy = session.kernelDisplayStatus === "busy" && !(isSending && !waiting.length);
    const at = cells.view?.content.activeCellIndex ?? -1;
    const selected = selectedIn(cells.view?.content.activeCell) ? "the text selected in " : "";
    let words = at < 0 ? "" : `About ${selected}cell ${at + 1}. Enter sends.`;
    if (isBusy || session.hasNoKernel) words = `The kernel is ${isBusy ? "busy" : "not running"}. A message will wait.`;
    this.place.textContent = words;
    this.keepDraft();
  }
}

function selectedIn(cell) {
  const editor = cell?.editor;
  if (!editor || cell.isDisposed) return "";
  const { start, end } = editor.getSelection();
  const [from, to] = [start, end].map((each) => editor.getOffsetAt(each)).sort((a, b) => a - b);
  return cell.model.sharedModel.getSource().slice(from, to);
}
