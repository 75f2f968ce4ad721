// Messages between a page and its kernel. The other end is `document/channel.py`.

const COMM = "cosmos-notebook";

export class Channel {
  kernel = null;
  // A kernel that has not loaded the extension would log each message as a warning.
  kernelListens = false;
  hasGreeted = false;
  process = null; // The session id in the kernel's messages, which is new at each start.

  // `stamp()` says which page this is, `perform(request)` does what the kernel asks,
  // and `restarted()` is called when another process speaks for the kernel.
  constructor(context, { stamp, perform, restarted }) {
    this.context = context;
    this.stamp = stamp;
    this.perform = perform;
    this.restarted = restarted;
  }

  async greet() {
    const { context } = this;
    await context.ready;
    const saved = this.fileTime;
    const reply = await this.replyTo(this.kernel?.requestCommInfo({ target_name: COMM }));
    if (!reply?.content.comms?.[COMM]) return;
    this.kernelListens = true;
    this.tell({ op: "hello", saved, first: !this.hasGreeted });
    this.hasGreeted = true;
  }

  // Brings `kernel.status` up to date. Jupyter ignores the statuses that a request for info brings.
  ping() {
    return this.replyTo(this.kernel?.requestIsComplete({ code: "" }));
  }

  async replyTo(request) {
    const reply = await request?.catch(() => null);
    if (reply) this.noteProcess(reply);
    return reply;
  }

  // The "restarting" status is not enough: the old process may speak after it, and other tabs never get it.
  noteProcess({ header }) {
    const previous = this.process;
    this.process = header.session;
    if (previous && previous !== this.process) this.restarted();
  }

  get fileTime() {
    return Date.parse(this.context.contentsModel?.last_modified) / 1000 || 0;
  }

  // What changed during these seconds is older than the file, and yet may not be in it.
  tellOfSave(seconds) {
    if (!this.context.isDisposed) this.tell({ op: "saved", saved: this.fileTime, seconds });
  }

  forget() {
    this.kernelListens = false;
  }

  tell(data) {
    const { kernel } = this;
    if (!this.kernelListens || !kernel || kernel.isDisposed) return;
    const stamp = this.stamp();
    const header = {
      msg_id: `${stamp.page}-${Math.random()}`,
      msg_type: "comm_msg",
      version: "5.3",
      date: new Date().toISOString(),
      session: kernel.clientId,
      username: kernel.username,
    };
    const content = { comm_id: COMM, data: { ...data, ...stamp } };
    kernel.sendShellMessage({ channel: "shell", header, parent_header: {}, metadata: {}, content, buffers: [] });
  }

  hear(message) {
    const { comm_id, data, execution_state } = message.content;
    if (this.context.isDisposed) return;
    if (comm_id === COMM || execution_state === "busy") this.noteProcess(message);
    if (comm_id !== COMM || data.page !== this.stamp().page) return;
    this.kernelListens = true;
    let reply;
    try {
      reply = { result: this.perform(data) ?? null };
    } catch (error) {
      reply = { error: error.message };
    }
    if (data.request) this.tell({ op: "reply", request: data.request, ...reply });
  }
}
