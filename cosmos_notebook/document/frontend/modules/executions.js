// The requests to run a cell that a page has sent.

const AT_ONCE_MS = 100;

export class Executions {
  unfinished = new Set();
  sent = new Map();

  note(cell, future) {
    const ended = () => this.unfinished.delete(future);
    this.unfinished.add(future);
    future.done.then(ended, ended);
    if (cell) this.sent.set(cell, performance.now());
  }

  // A kernel answers in turn, so requests that are older than an answered one are over, or were lost in a restart.
  async finishBefore(reply) {
    const older = [...this.unfinished];
    if (!(await reply)) return false;
    for (const future of older) this.unfinished.delete(future);
    return true;
  }

  wentWithOthers(cell) {
    const when = this.sent.get(cell) ?? Number.POSITIVE_INFINITY;
    return [...this.sent].some(([other, time]) => other !== cell && time >= when && time - when < AT_ONCE_MS);
  }
}
