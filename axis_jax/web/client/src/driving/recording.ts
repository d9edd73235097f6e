/** An attempt's samples, what the server says of them, and the file that they become. */

import { json, taskPath } from "../shared/api";
import type { Description, Start } from "../shared/records";

/** A sample's parts, and their widths. Its time is its number over the rate. */
export const SERIES = { qpos: 67, qvel: 59, joints: 8, hand: 7, action: 7, targets: 8 };
const STATE = SERIES.qpos + SERIES.qvel;
/** Samples in one question, and for which the goal must go on holding. */
const [MOST_ASKED, HOLD] = [400, 5];

/** All of an attempt but its samples. */
export interface Draft extends Pick<Description, "task" | "goal" | "rate" | "simulator"> {
  id: string;
  world: Start["world"];
  contributor: string;
  recorded: string;
}

interface Answer {
  success: boolean[];
  met: boolean[][];
  memory: number;
}

/** Safetensors: the header's length, the header, and the arrays end to end. */
function safetensors(arrays: [string, number[], Float64Array | Float32Array | Uint8Array][], header: object): Blob {
  const index: Record<string, object> = { __metadata__: { header: JSON.stringify(header) } };
  let offset = 0;
  for (const [name, shape, { BYTES_PER_ELEMENT: size, byteLength }] of arrays) {
    index[name] = { dtype: size === 1 ? "BOOL" : `F${8 * size}`, shape, data_offsets: [offset, offset + byteLength] };
    offset += byteLength;
  }
  const text = new TextEncoder().encode(JSON.stringify(index));
  const padding = " ".repeat((8 - (text.length % 8)) % 8);
  const length = BigUint64Array.of(BigInt(text.length + padding.length));
  return new Blob([length, text, padding, ...arrays.map(([, , values]) => values.buffer as ArrayBuffer)]);
}

export class Recording {
  /** How many samples the server has seen, and for how many of the last the goal has held. */
  judged = 0;
  private held = 0;
  private memory = 0;
  /** The sample since which each part of the goal has been met. */
  readonly since: (number | undefined)[] = [];
  private asking: Promise<unknown> = Promise.resolve();

  constructor(
    readonly draft: Draft,
    readonly samples: Float32Array[] = [],
  ) {}

  get succeeded(): boolean {
    return this.held >= HOLD;
  }

  /** Whether the goal held at the last sample judged. */
  get holds(): boolean {
    return this.held > 0;
  }

  /** Whether the fingers, or anything but the arm, have moved since the server last looked. */
  get eventful(): boolean {
    const [then, now] = [this.samples[Math.max(this.judged - HOLD, 0)], this.samples[this.samples.length - 1]];
    return this.holds || now.subarray(7, SERIES.qpos).some((value, n) => Math.abs(value - then[7 + n]) > 5e-4);
  }

  /** Has the server judge the samples so far, up to the first success. The page has no checker of its own. */
  judge(): Promise<void> {
    const { length } = this.samples;
    const done = this.asking.then(async () => {
      while (this.judged < length && !this.succeeded) await this.ask();
    });
    this.asking = done.catch(() => {});
    return done;
  }

  private async ask(): Promise<void> {
    const rows = this.samples.slice(this.judged, this.judged + MOST_ASKED).flatMap((sample, n) => {
      const closing = this.samples[this.judged + n - 1]?.at(-1) ?? 0;
      return [...sample.subarray(0, STATE), ...this.draft.world.fixture, closing];
    });
    const path = `${taskPath(this.draft.task.name)}/goal?memory=${this.memory}`;
    const { success, met, memory } = await json<Answer>(path, { method: "POST", body: Float32Array.from(rows) });
    this.memory = memory;
    for (let n = 0; n < success.length && !this.succeeded; n++, this.judged++) {
      this.held = success[n] ? this.held + 1 : 0;
      for (const [part, own] of met.entries())
        this.since[part] = own[n] ? (this.since[part] ?? this.judged) : undefined;
    }
  }

  /** The judged samples in the unified format. The same samples always give the same bytes. */
  file(): Blob {
    const { world, goal, rate, contributor, ...named } = this.draft;
    const samples = this.samples.slice(0, this.judged);
    const arrays: Parameters<typeof safetensors>[0] = [
      ["time", [samples.length], Float64Array.from(samples, (_, n) => n / rate)],
    ];
    let first = 0;
    for (const [name, width] of Object.entries(SERIES)) {
      const values = new Float32Array(samples.length * width);
      for (const [n, sample] of samples.entries()) values.set(sample.subarray(first, first + width), n * width);
      arrays.push([name, [samples.length, width], values]);
      first += width;
    }
    const { pinned, ...numbers } = world;
    for (const [name, values] of Object.entries(numbers)) {
      arrays.push([`world/${name}`, name === "table_height" ? [] : [values.length], Float32Array.from(values)]);
    }
    arrays.push(["world/pinned", [pinned.length], Uint8Array.from(pinned)]);
    const markers = this.since.flatMap((at, part) => (at ? [[goal[part].words.join(" "), at / rate]] : []));
    return safetensors(arrays, {
      format: "axis-attempt",
      version: 1,
      ...named,
      robot: "fr3",
      environment: "tabletop",
      source: "operator",
      success: this.holds,
      contributor: contributor || null,
      markers: Object.fromEntries(markers),
    });
  }
}
