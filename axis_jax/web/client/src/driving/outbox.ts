/** Attempts wait in IndexedDB, from their first sample until the server has judged them. Any page sends them. */

import { json, Refusal, taskPath } from "../shared/api";
import { count, messageOf } from "../shared/dom";
import { type Draft, Recording } from "./recording";

export interface Verdict {
  id: string;
  verdict: string;
  reason: string | null;
}

/** `touched` is 0 once the attempt has ended. One that is not touched for a while has lost its tab. */
interface Kept {
  draft: Draft;
  length: number;
  touched: number;
}

const [ABANDONED, RETRY] = [3000, 2000];
/** Answers that no retry would change. An unknown task is not one: another store may be at this address for now. */
const FINAL = [400, 409, 413];

const result = <T>(request: IDBRequest<T>) =>
  new Promise<T>((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
const piecesOf = (id: string) => IDBKeyRange.bound([id, 0], [id, Number.POSITIVE_INFINITY]);

function open(): Promise<IDBDatabase> {
  const request = indexedDB.open("axis-outbox", 1);
  request.onupgradeneeded = () => {
    for (const name of ["drafts", "pieces"]) request.result.createObjectStore(name);
  };
  return result(request);
}

export class Outbox {
  private readonly database = open();
  /** This tab's own, which are sent even if the browser would not store them. */
  private readonly ended = new Map<string, Recording>();
  private driving = "";
  private sending = false;
  private notBefore = 0;

  constructor(
    private readonly onVerdict: (verdict: Verdict, draft: Draft) => void,
    private readonly onTrouble: (text: string) => void,
  ) {
    setInterval(() => this.send(), RETRY);
    addEventListener("online", () => this.send());
    this.send();
  }

  private async change<T>(work: (drafts: IDBObjectStore, pieces: IDBObjectStore) => Promise<T>): Promise<T> {
    const deal = (await this.database).transaction(["drafts", "pieces"], "readwrite", { durability: "strict" });
    const committed = new Promise((resolve, reject) => {
      deal.oncomplete = resolve;
      deal.onabort = () => reject(deal.error);
    });
    return (await Promise.all([work(deal.objectStore("drafts"), deal.objectStore("pieces")), committed]))[0];
  }

  /** Stores the samples that are new. If another tab took the attempt for abandoned, that is all of them. */
  keep({ draft, samples }: Recording, touched = Date.now()): Promise<void> {
    this.driving = touched ? draft.id : "";
    return this.change(async (drafts, pieces) => {
      const first = (await result<Kept | undefined>(drafts.get(draft.id)))?.length ?? 0;
      if (samples.length > first) pieces.put(samples.slice(first), [draft.id, first]);
      drafts.put({ draft, length: samples.length, touched } satisfies Kept, draft.id);
    }).catch(() => this.onTrouble("This browser will not store attempts. Keep the tab open until each is accepted."));
  }

  async end(recording: Recording): Promise<void> {
    this.ended.set(recording.draft.id, recording);
    await this.keep(recording, 0);
    this.send();
  }

  private async adopt(): Promise<void> {
    await this.change(async (drafts, pieces) => {
      for (const { draft, touched } of await result<Kept[]>(drafts.getAll())) {
        if (draft.id === this.driving || this.ended.has(draft.id) || Date.now() - touched < ABANDONED) continue;
        const samples = await result<Float32Array[][]>(pieces.getAll(piecesOf(draft.id)));
        this.ended.set(draft.id, new Recording(draft, samples.flat()));
      }
    });
  }

  /** One in which the goal never held is dropped without an upload. */
  private async settle(recording: Recording): Promise<void> {
    const { draft } = recording;
    let verdict: Verdict | undefined;
    try {
      await recording.judge();
      const path = `${taskPath(draft.task.name)}/attempts/${draft.id}`;
      if (recording.holds) verdict = await json<Verdict>(path, { method: "PUT", body: recording.file() }, 300);
    } catch (error) {
      if (!(error instanceof Refusal && FINAL.includes(error.status))) throw error;
      verdict = { id: draft.id, verdict: "refused", reason: error.message };
    }
    await this.change(async (drafts, pieces) => {
      drafts.delete(draft.id);
      pieces.delete(piecesOf(draft.id));
    }).catch(() => {}); // it would be sent again, and stored once
    this.ended.delete(draft.id);
    if (verdict) this.onVerdict(verdict, draft);
  }

  private async send(): Promise<void> {
    if (this.sending || Date.now() < this.notBefore) return;
    this.sending = true;
    await this.adopt().catch(() => {}); // `keep` tells of a browser that stores nothing
    const waited = this.ended.size;
    let trouble = "";
    for (const recording of this.ended.values()) {
      try {
        await this.settle(recording);
      } catch (error) {
        trouble = messageOf(error);
        if (error instanceof Refusal && error.status === 404) continue;
        if (error instanceof Refusal) this.notBefore = Date.now() + 1000 * error.wait;
        break;
      }
    }
    const kept = `${count(this.ended.size, "attempt")} will be sent from this browser as soon as possible.`;
    if (waited) this.onTrouble(trouble && `${trouble} ${kept}`);
    this.sending = false;
  }
}
