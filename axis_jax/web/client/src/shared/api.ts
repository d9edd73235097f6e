/** Asking the server. */

export class Refusal extends Error {
  /** `status` is 0 if there was no answer, and `wait` is the seconds that the server asked for. */
  constructor(
    message: string,
    readonly status = 0,
    readonly wait = 0,
  ) {
    super(message);
  }
}

export async function request(path: string, options: RequestInit = {}, seconds = 30): Promise<Response> {
  const response = await fetch(path, { signal: AbortSignal.timeout(1000 * seconds), ...options }).catch(() => {
    throw new Refusal("The server cannot be reached.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const message = typeof detail === "string" ? detail : `The server answered ${response.status}.`;
  throw new Refusal(message, response.status, Number(response.headers.get("retry-after")));
}

export const json = async <T>(...call: Parameters<typeof request>): Promise<T> => (await request(...call)).json();
export const bytes = async (path: string) => (await request(path, {}, 120)).arrayBuffer();
export const taskPath = (name: string) => `/api/tasks/${encodeURIComponent(name)}`;
export const drivePath = (name: string) => `/drive/${encodeURIComponent(name)}`;
