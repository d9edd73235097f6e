/** The socket to a room. docs/reference/live.md lists the messages. */

import type { Shape } from "../shared/records";

export type Mode = "person" | "object" | "imitation";

export interface Description {
  shapes: Shape[];
  parents: number[];
  box: { half: number[]; start: number[] };
  commands: Record<string, string[]>;
  clips: string[];
  manager: boolean;
}

export interface State {
  type: "state";
  status: "idle" | "preparing" | "waiting" | "running" | "saving";
  interaction: { id: string; mode: Mode; command: string; version: string | null } | null;
  recorded: string | null;
  trouble: string;
  falls: number;
  bodies: number[][];
  person: number[][] | null;
  box: number[] | null;
}

export type Message = State | { type: "view"; jpeg: string } | { type: "error"; detail: string } | { type: "ready" };

export class Link {
  private socket!: WebSocket;

  constructor(
    readonly room: string,
    private readonly hear: (message: Message) => void,
    private readonly lost: () => void,
  ) {
    this.open();
  }

  private open(): void {
    const address = `${location.origin.replace(/^http/, "ws")}/api/live/socket?room=${encodeURIComponent(this.room)}`;
    this.socket = new WebSocket(address);
    this.socket.onmessage = ({ data }) => this.hear(JSON.parse(data));
    this.socket.onclose = () => {
      this.lost();
      setTimeout(() => this.open(), 2000);
    };
  }

  send(message: object): void {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(message));
  }

  /** A frame of motion is dropped if the last has not left yet. */
  offer(frame: object): void {
    if (!this.socket.bufferedAmount) this.send({ ...frame, time: performance.now() / 1000 });
  }
}
