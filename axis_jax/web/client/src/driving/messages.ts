/** Between the page and its physics worker. */

import type { Description, Start } from "../shared/records";

/** What the person asks for now. Directions are the world's, from -1 to 1. */
export interface Intent {
  move: number[];
  turn: number[];
  /** A point that the mouse drags the hand to. */
  toward: number[] | null;
  level: boolean;
  slow: boolean;
  alpha: number;
  grasp: string;
}

export type Order =
  | { kind: "load"; description: Description; binary: ArrayBuffer }
  | { kind: "start"; start: Start; run: string }
  | { kind: "intent"; intent: Intent; fresh: boolean }
  | { kind: "pause" };

/** `sample` is the state before a control step, with its command. `poses` are the bodies' after it. */
export type News =
  | { kind: "step"; run: string; poses: Float32Array; target: number[]; sample?: Float32Array }
  | { kind: "error"; message: string };
