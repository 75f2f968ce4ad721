// Makes each change that the kernel asks for exactly once, and keeps it through a reload.

import { button, element } from "./dom.js";
import { jupyter } from "./jupyter.js";

const REMEMBERED = 200;
const SAVE_DELAY_MS = 400;

export class Changes {
  made = new Map();
  unsaved = false;

  constructor(page, documents) {
    this.page = page;
    this.documents = documents;
    // Two saves at once make Jupyter ask whether the file has changed on disk.
    const { context } = page;
    const jupytersSave = context.save.bind(context);
    const save = async () => {
      const began = performance.now();
      await jupytersSave();
      page.channel.tellOfSave((performance.now() - began) / 1000);
    };
    let saving = Promise.resolve();
    context.save = () => {
      saving = saving.then(save, save);
      return saving;
    };
  }

  get savesByItself() {
    const { context } = this.page;
    return Boolean(this.documents?.autosave && context.contentsModel?.writable && !context.model.collaborative);
  }

  // The kernel repeats a request until it has a reply.
  once(request) {
    if (!this.made.has(request.request)) {
      this.made.set(request.request, this.page.editor[request.op](request));
      if (this.made.size > REMEMBERED) this.made.delete(this.made.keys().next().value);
      if (request.op === "edit" || request.op === "insert") this.page.marks.noteChanged(request.cell ?? request.content.id);
      this.unsaved = true;
      this.saveSoon();
    }
    return this.made.get(request.request).result;
  }

  // The kernel has given up on these, and has reported them as not made.
  revoke(requests) {
    for (const request of requests) {
      const back = this.made.get(request)?.back;
      this.made.set(request, {});
      attempt(() => back?.());
    }
  }

  // Not during a turn, whose output would be saved as a widget.
  saveSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      const { context, turns } = this.page;
      if (!this.unsaved || turns.running.size || context.isDisposed || !this.savesByItself) return;
      this.unsaved = false;
      context.save().catch(() => {}); // Jupyter has shown why.
    }, SAVE_DELAY_MS);
  }

  // Changes that were made since the file was saved, in a page that has just opened it.
  catchUp({ changes, running }) {
    const due = changes.filter((each) => this.isDue(each));
    if (!due.length) return;
    const apply = () => {
      for (const each of due) attempt(() => this.page.editor[each.op](each));
      this.unsaved = true;
      this.saveSoon();
    };
    if (running || this.savesByItself) apply();
    else this.offer(new Set(due.map((each) => each.cell)).size, apply);
  }

  isDue({ op, cell, expected, count }) {
    const model = this.page.cells.model(cell);
    if (op === "insert") return !model;
    if (op === "place") return model?.executionCount !== count;
    return model?.sharedModel.getSource() === expected;
  }

  offer(number, apply) {
    const node = element("div", "auggie-unsaved", { role: "alert" });
    const bar = new jupyter.Widget({ node });
    const choice = (label, action) =>
      button(label, () => {
        action();
        bar.dispose();
      });
    const cells = number === 1 ? "one cell" : `${number} cells`;
    node.append(
      `Auggie's changes to ${cells} were not saved.`,
      choice("Make them again", apply),
      choice("Leave them out", () => {}),
    );
    this.page.cells.view.contentHeader.addWidget(bar);
  }
}

// A cell that the user has changed since stays as it is.
function attempt(change) {
  try {
    change();
  } catch (error) {
    console.info(`Auggie left a cell as it is: ${error.message}`);
  }
}
