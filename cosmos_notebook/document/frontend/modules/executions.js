// The requests to run a cell that a page has sent.

const AT_ONCE_MS = 100;

export class Executions {
  unfinished = 0;
  sent = new Map();

  note(cell, future) {
    const ended = () => this.unfinished--;
    this.unfinished++;
    future.done.then(ended, ended);
    if (cell) this.sent.set(cell, performance.now());
  }

  wentWithOthers(cell) {
    const when = this.sent.get(cell) ?? Number.POSITIVE_INFINITY;
    return [...this.sent].some(([other, time]) => other !== cell && time >= when && time - when < AT_ONCE_MS);
  }
}
