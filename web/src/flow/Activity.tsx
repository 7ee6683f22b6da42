import { useShallow } from "zustand/shallow";
import { useStatus } from "../api/status";
import { href } from "../shell/route";
import { counted, formatCount, formatDuration } from "../ui/format";

/** How the deployed node of this name is doing. */
export function Activity({ node }: { node: string }) {
  const activity = useStatus(useShallow(({ status }) => status?.nodes[node]));
  const running = useStatus(({ status }) => status?.state === "running");
  const cut = useStatus(({ status }) => {
    const link = status && [...status.inputs, ...status.outputs].find(({ name }) => name === node);
    return link?.connected === false ? (link.error ?? "") : undefined;
  });
  if (running && cut !== undefined) {
    return (
      <footer className="activity" data-tone="warn" title={cut}>
        <i />
        not connected
      </footer>
    );
  }
  if (!activity) return null;
  const { rows, rate, lag, raised, errors, error } = activity;
  return (
    <footer
      className="activity"
      data-tone={errors || raised ? "bad" : running && rate ? "good" : "neutral"}
    >
      <i />
      <span title={`${counted(rows, "row")} so far`}>
        {running && rate >= 0.05
          ? `${formatCount(rate)}/s`
          : `${formatCount(rows)} ${rows === 1 ? "row" : "rows"}`}
      </span>
      {running && lag !== null && <span>lag {formatDuration(lag)}</span>}
      {!!raised && <a href={href(["operations", "alarms"])}>{formatCount(raised)} raised</a>}
      {errors > 0 && (
        <a href={href(["operations", "rejected"])} title={error ?? undefined}>
          {formatCount(errors)} failed
        </a>
      )}
    </footer>
  );
}
