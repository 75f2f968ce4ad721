// Messages between a page and its kernel. The other end is `document/channel.py`.

const COMM = "cosmos-notebook";

export class Channel {
  kernel = null;
  // A kernel that has not loaded the extension would log each message as a warning.
  kernelListens = false;
  hasGreeted = false;

  // `stamp()` says which page this is, and `perform(request)` does what the kernel asks.
  constructor(context, stamp, perform) {
    this.context = context;
    this.stamp = stamp;
    this.perform = perform;
  }

  async greet() {
    const { context } = this;
    await context.ready;
    const saved = this.fileTime;
    const reply = await this.kernel?.requestCommInfo({ target_name: COMM }).catch(() => null);
    if (!reply?.content.comms?.[COMM]) return;
    this.kernelListens = true;
    this.tell({ op: "hello", saved, first: !this.hasGreeted });
    this.hasGreeted = true;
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

  hear({ content: { comm_id, data } }) {
    if (comm_id !== COMM || this.context.isDisposed || data.page !== this.stamp().page) return;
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
