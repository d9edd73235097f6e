/** The physics loop. It starts with the person's first input, and logs a sample in each control step. */

import loadMujoco from "@mujoco/mujoco";
import type { Intent, News, Order } from "./driving/messages";
import { World } from "./driving/world";
import type { Start } from "./shared/records";

const loading = loadMujoco();
const tell = (news: News) => postMessage(news);

let begin: (start: Start) => World;
let [world, run, period] = [undefined as World | undefined, "", 50];
let [intent, unseen] = [] as (Intent | undefined)[];
let timer: number | undefined;
/** When the next step is due, by the wall clock, and when the last one ran. */
let [due, stepped] = [0, 0];

function pause(): void {
  clearTimeout(timer);
  timer = undefined;
}

function fail(error: unknown): void {
  pause();
  world = undefined;
  tell({ kind: "error", message: error instanceof Error ? error.message : String(error) });
}

function step(): void {
  if (!world || !intent) return;
  stepped = performance.now();
  try {
    const sample = world.step(unseen ?? intent); // a tap that was over between two steps still counts
    unseen = undefined;
    const poses = world.poses();
    tell({ kind: "step", run, poses, target: world.target.numbers, sample });
  } catch (error) {
    fail(error);
    return;
  }
  // Time that an early step borrowed is paid back a little at a time. Time lost to a stall is not made up.
  due = Math.min(Math.max(due, stepped - period), stepped + 4 * period) + period;
  timer = setTimeout(step, Math.min(due, stepped + 1.15 * period) - performance.now());
}

async function obey(order: Order): Promise<void> {
  const mujoco = await loading;
  if (order.kind === "load") {
    const files = new mujoco.MjVFS();
    files.addBuffer("task.mjb", new Uint8Array(order.binary));
    const model = mujoco.MjModel.from_binary_path("task.mjb", files);
    const data = new mujoco.MjData(model);
    files.delete();
    begin = (start) => new World(mujoco, model, data, order.description, start);
    period = 1000 / order.description.rate;
  } else if (order.kind === "start") {
    pause();
    [world, run, unseen] = [begin(order.start), order.run, undefined];
    tell({ kind: "step", run, poses: world.poses(), target: world.target.numbers });
  } else if (order.kind === "pause") {
    pause();
  } else {
    intent = order.intent;
    if (!order.fresh) return;
    // A new press does not wait for the next step, which could be 50 ms away.
    unseen = intent;
    if (timer === undefined) due = performance.now();
    pause();
    const wait = stepped + period / 5 - performance.now();
    if (wait > 0) timer = setTimeout(step, wait);
    else step();
  }
}

addEventListener("message", ({ data }: MessageEvent<Order>) => obey(data).catch(fail));
