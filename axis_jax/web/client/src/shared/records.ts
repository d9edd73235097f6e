/** What the server sends. Matrices are flat, row by row, and quaternions are w, x, y, z. */

export interface Shape {
  axes: number[];
  centre: number[];
  profile: number[];
  colour: number[];
  shell: boolean;
  body: number;
}

export interface Frame {
  position: number[];
  rotation: number[];
}

export interface Robot {
  links: Frame[];
  tip: Frame;
  limits: number[][];
  rest: number[];
  pull: number[];
  speeds: number[];
  travel: number;
  overshoot: number;
  grasps: Record<string, number[]>;
}

export interface Picture {
  shapes: Shape[];
  poses: number[];
  first_thing: number;
}

export interface Description extends Picture {
  task: { name: string; instruction: string };
  goal: { words: string[]; wanted: boolean }[];
  names: Record<string, string>;
  robot: Robot;
  wrist: Frame & { body: number; degrees: number };
  rate: number;
  substeps: number;
  longest: number;
  parked: number[];
  simulator: string;
}

export interface Start {
  seed: number;
  qpos: number[];
  world: Record<string, number[]>;
  model: Record<string, number[]>;
  data: Record<string, number[]>;
}

export interface Card {
  name: string;
  instruction: string;
  family: string;
  scene: string;
  difficulty: number;
  held_out: boolean;
  offered: boolean;
  accepted: number;
  rejected: number;
  success: number | null;
}
