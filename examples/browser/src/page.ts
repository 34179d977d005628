// What the panels share. Text reaches the page through `textContent` alone, so it stays text.

const PROBLEM_MS = 6000;
let problemTimer: number | undefined;

export function find<T extends Element = HTMLElement>(
  selector: string,
  within: ParentNode = document,
): T {
  return within.querySelector(selector) as T;
}

export function make(tag: string, text: string, className = ""): HTMLElement {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** Leaves unchanged text alone, so that a screen reader does not repeat it. */
export function show(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** Like `show`, for the items of a list. */
export function showAll(list: Element, items: HTMLElement[]): void {
  const next = list.cloneNode() as Element;
  next.append(...items);
  if (!next.isEqualNode(list)) list.replaceChildren(...items);
}

export function showProblem(error: unknown): void {
  show(find("#problem"), error instanceof Error ? error.message : String(error));
  clearTimeout(problemTimer);
  problemTimer = setTimeout(() => show(find("#problem"), ""), PROBLEM_MS);
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Runs `step` for as long as the page lives, with a pause after each run. */
export async function repeat(pauseMs: number, step: () => unknown): Promise<never> {
  for (;;) {
    await Promise.resolve().then(step).catch(showProblem);
    await sleep(pauseMs);
  }
}
