// The buttons that we add to a notebook. They are no part of any output, so they are never saved.

import { button, element } from "./dom.js";

// A row of actions under a cell, in each view, or under a turn of the panel.
export class Offers {
  labels = new Map();

  constructor(nodesOf, onPress) {
    this.nodesOf = nodesOf;
    this.onPress = onPress;
  }

  show(cell, labels) {
    if (labels.length) this.labels.set(cell, labels);
    else this.labels.delete(cell);
    for (const node of this.nodesOf(cell)) {
      node.querySelector(":scope > .auggie-offers")?.remove();
      if (labels.length) node.append(this.bar(cell, labels));
    }
  }

  bar(cell, labels) {
    const bar = element("div", "auggie-offers");
    bar.append(...labels.map((label) => button(label, () => this.onPress(cell, label))));
    return bar;
  }

  // A cell that is moved is drawn anew, and so are all the cells of a new view.
  redraw() {
    const isBare = (node) => !node.querySelector(":scope > .auggie-offers");
    for (const [cell, labels] of this.labels) {
      for (const node of this.nodesOf(cell).filter(isBare)) node.append(this.bar(cell, labels));
    }
  }

  remove(cell) {
    if (this.labels.has(cell)) this.show(cell, []);
  }

  clear() {
    for (const cell of this.labels.keys()) this.remove(cell);
  }
}

// A floating button that leads to a dialog, while that is out of sight.
export class WaitingNotices {
  removers = new Map();

  constructor(nodesOf, reveal) {
    this.nodesOf = nodesOf;
    this.reveal = reveal;
  }

  // With no title, the cell waits no longer.
  show(cell, title) {
    this.remove(cell);
    if (!title) return;
    const notice = button(title, () => this.reveal(cell), "auggie-waiting");
    notice.setAttribute("aria-live", "polite");
    const watch = setInterval(() => {
      if (this.nodesOf(cell).some(showsItsDialog)) notice.remove();
      else if (!notice.isConnected) document.body.append(notice);
    }, 700);
    this.removers.set(cell, () => {
      clearInterval(watch);
      notice.remove();
    });
  }

  remove(cell) {
    this.removers.get(cell)?.();
    this.removers.delete(cell);
  }

  clear() {
    for (const cell of this.removers.keys()) this.remove(cell);
  }
}

function showsItsDialog(node) {
  const box = node.querySelector(".auggie-dialog")?.getBoundingClientRect();
  const view = node.closest(".jp-Notebook, .auggie-entries")?.getBoundingClientRect();
  return box?.height > 0 && box.bottom > view.top && box.top < view.bottom - 20;
}
