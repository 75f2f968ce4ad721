// Sends the panel's messages, each as an ordinary execution, once the kernel is free.

import { until } from "../dom.js";
import { PANEL } from "../prompts.js";

// Not %load_ext, or the notebook's own would answer that the extension is already loaded.
const LOAD = "__import__('cosmos_notebook').load_ipython_extension(get_ipython())";
const ASK_AGAIN_MS = 3000;
const CHOOSES_A_MODEL = /^%auggie (connect|login) /;
const NOT_INSTALLED =
  "This kernel does not have cosmos-notebook. Install it there with %pip install, as its README says, " +
  "and send your message again.";

export class Outbox {
  waiting = [];
  isSending = false;
  running = new Set(); // The futures of the panel's executions.
  isConnected = false; // Whether this kernel has been given the server that the panel chose.

  constructor(page) {
    this.page = page;
  }

  get kernel() {
    return this.page.channel.kernel;
  }

  get isFree() {
    const { kernel } = this;
    const hasWork = this.page.executions.unfinished.size > 0;
    return kernel?.status === "idle" && kernel.connectionStatus === "connected" && !hasWork;
  }

  // Returns what is wrong, if the extension cannot be loaded.
  load() {
    this.loading ??= this.tryToLoad().finally(() => {
      this.loading = null;
    });
    return this.loading;
  }

  async tryToLoad() {
    const { channel, context } = this.page;
    await this.untilFreeOr(() => channel.kernelListens);
    if (channel.kernelListens || context.isDisposed) return "";
    if ((await this.kernel.info).language_info.name !== "python") return "Auggie needs a Python kernel.";
    const { content } = await this.execute(LOAD, `${PANEL}loading`, {}).done.catch(() => ({ content: {} }));
    if (content.status === "ok") return channel.greet();
    if (content.status !== "error") return this.tryToLoad();
    const isMissing = content.ename === "ModuleNotFoundError" && /\bcosmos_notebook\b(?!\.)/.test(content.evalue);
    return isMissing ? NOT_INSTALLED : `cosmos-notebook cannot be loaded: ${content.ename}: ${content.evalue}`;
  }

  execute(code, cellId, panel) {
    const content = { code, store_history: false, stop_on_error: false };
    const future = this.kernel.requestExecute(content, false, { cellId, panel });
    const ended = () => this.running.delete(future);
    this.running.add(future);
    future.done.then(ended, ended);
    return future;
  }

  // Jupyter itself ends the futures only in the tab that made the restart.
  forgetKernel() {
    this.isConnected = false;
    for (const future of this.running) future.dispose();
  }

  // A message has its `id`, `code`, `entry`, and `where` the user was.
  async add(message) {
    this.waiting.push(message);
    // Asking finds out whether the message before it was lost in a restart.
    if (this.isSending) return this.untilFreeOr(() => !this.waiting.includes(message));
    this.isSending = true;
    while (this.waiting.length) await this.sendNext();
    this.isSending = false;
    this.page.talk.refresh();
  }

  async sendNext() {
    const { talk, channel } = this.page;
    await this.untilFreeOr(() => !this.waiting.length);
    if (!channel.kernelListens) await talk.open();
    await until(() => this.isFree || !this.waiting.length);
    const message = this.waiting.shift();
    if (!message) return;
    if (!channel.kernelListens) return talk.giveBack(message);
    if (!(await this.connectAgain(message))) return talk.giveBack(message);
    const future = this.execute(message.code, message.id, message.where);
    message.entry.say("");
    message.entry.area.future = future;
    talk.refresh();
    const reply = await future.done.catch(() => null);
    // An error in a cell that another page ran cancels whatever waits behind it.
    if (/^abort/.test(reply?.content.status)) this.waiting.unshift(message);
    if (reply?.content.status === "ok" && CHOOSES_A_MODEL.test(message.code)) {
      sessionStorage.setItem(this.serverKey, message.code.includes(" connect ") ? message.code : "");
      this.isConnected = true;
    }
  }

  // The page learns a new kernel's state only by asking, and the first question or status may be lost.
  async untilFreeOr(isNeedless) {
    if (isNeedless()) return;
    const { channel, context, executions } = this.page;
    let hasAnswered = false;
    const ask = async () => {
      if (await executions.finishBefore(channel.ping())) hasAnswered = true;
    };
    const asking = setInterval(ask, ASK_AGAIN_MS);
    ask();
    await until(() => (hasAnswered && this.isFree) || isNeedless() || context.isDisposed);
    clearInterval(asking);
  }

  get serverKey() {
    return `auggie:server:${this.page.session.session?.id}`;
  }

  // A restart must not send a talk with a local server to some other model.
  async connectAgain(message) {
    const line = sessionStorage.getItem(this.serverKey);
    if (!line || this.isConnected || message.code.startsWith("%auggie")) return true;
    const { talk } = this.page;
    const id = `${message.id} connect`;
    const { area } = talk.entry(id, line, talk.list.widgets.indexOf(message.entry));
    area.future = this.execute(line, id, {});
    const reply = await area.future.done.catch(() => null);
    this.isConnected = reply?.content.status === "ok";
    return this.isConnected;
  }
}
