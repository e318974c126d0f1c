/** The three ways in which a request fails. */

/** The API server answered with an error. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly code: number;
  /** Such as `Conflict` or `AlreadyExists`; empty if the server gave none. */
  readonly reason: string;
  /** From the Retry-After header, in milliseconds. */
  readonly retryAfter: number | undefined;

  constructor(code: number, reason: string, message: string, retryAfter?: number) {
    super(message);
    this.code = code;
    this.reason = reason;
    this.retryAfter = retryAfter;
  }
}

/** No whole answer came. A write may or may not have taken effect. */
export class ConnectionError extends Error {
  override readonly name = 'ConnectionError';
}

/** The client is fenced or read-only, and did not send the write. */
export class WriteRefused extends Error {
  override readonly name = 'WriteRefused';
}

export function isApiError(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** For `.catch`: these answers mean that the work is already done, or that it can be done without. */
export const tolerate =
  (...codes: number[]) =>
  (error: unknown): undefined => {
    if (!isApiError(error, ...codes)) throw error;
  };

/** Whether the same request could succeed later. */
export function isTransient(error: unknown): boolean {
  if (error instanceof ApiError) return error.code >= 500 || [401, 408, 429].includes(error.code);
  return error instanceof ConnectionError;
}

/** The wait after so many failures in a row, jittered so that clients do not retry in step. */
export function backoff(failures: number, base = 200, max = 5000): number {
  return Math.min(max, base * 2 ** (failures - 1)) * (0.5 + Math.random() / 2);
}
