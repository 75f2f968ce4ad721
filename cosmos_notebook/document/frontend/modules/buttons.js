// The buttons that we add to a notebook. They are no part of any output, so they are never saved.

const STYLE = `
  .auggie-offers { display: flex; gap: 6px; margin: 2px 0 4px calc(var(--jp-cell-prompt-width) + 16px); }
  .auggie-button { cursor: pointer; padding: 2px 10px; border-radius: 4px; font: 12px var(--jp-ui-font-family);
    color: var(--jp-ui-font-color1); background: none; border: 1px solid var(--jp-border-color1); }
  .auggie-button:hover { color: var(--jp-ui-font-color0); border-color: var(--jp-brand-color1); }
  .auggie-button.auggie-waiting { position: fixed; right: 28px; bottom: 44px; z-index: 1000; padding: 8px 14px;
    color: #fff; background: #1565c0; box-shadow: var(--jp-elevation-z4); }`;

export function addButtonStyle() {
  document.head.append(Object.assign(document.createElement("style"), { textContent: STYLE }));
}

function button(label, action, ...classes) {
  const made = Object.assign(document.createElement("button"), { textContent: label, onclick: action });
  made.classList.add("auggie-button", ...classes);
  made.dataset.lmSuppressShortcuts = "true";
  return made;
}

// A row of actions under a cell.
export class Offers {
  bars = new Map();

  constructor(cells, onPress) {
    this.cells = cells;
    this.onPress = onPress;
  }

  show(cell, labels) {
    this.remove(cell);
    const bar = Object.assign(document.createElement("div"), { className: "auggie-offers" });
    bar.append(...labels.map((label) => button(label, () => this.onPress(cell, label))));
    this.bars.set(cell, bar);
    if (labels.length) this.cells.widget(cell)?.node.append(bar);
  }

  remove(cell) {
    this.bars.get(cell)?.remove();
    this.bars.delete(cell);
  }

  clear() {
    for (const cell of this.bars.keys()) this.remove(cell);
  }
}

// A floating button that leads to a cell's dialog, while that is out of sight.
export class WaitingNotices {
  removers = new Map();

  constructor(cells) {
    this.cells = cells;
  }

  // With no title, the cell waits no longer.
  show(cell, title) {
    this.remove(cell);
    if (!title) return;
    const notice = button(title, () => this.cells.reveal(cell, ".auggie-dialog"), "auggie-waiting");
    notice.setAttribute("aria-live", "polite");
    const watch = setInterval(() => {
      if (this.dialogIsInSight(cell)) notice.remove();
      else if (!notice.isConnected) document.body.append(notice);
    }, 700);
    this.removers.set(cell, () => {
      clearInterval(watch);
      notice.remove();
    });
  }

  dialogIsInSight(cell) {
    const box = this.cells.widget(cell)?.node.querySelector(".auggie-dialog")?.getBoundingClientRect();
    const view = this.cells.notebook.node.getBoundingClientRect();
    return box?.height > 0 && box.bottom > view.top && box.top < view.bottom - 20;
  }

  remove(cell) {
    this.removers.get(cell)?.();
    this.removers.delete(cell);
  }

  clear() {
    for (const cell of this.removers.keys()) this.remove(cell);
  }
}
