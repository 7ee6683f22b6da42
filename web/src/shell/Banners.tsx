import { useStatus } from "../api/status";
import { Mistakes } from "../ui/Mistakes";
import { Notice } from "../ui/Notice";
import { Prose } from "../ui/Prose";
import { href } from "./route";

/** What everyone must know, whichever page they are on. */
export function Banners() {
  const { status, unreachable } = useStatus();
  return (
    <div className="banners">
      {unreachable && (
        <Notice tone="bad">
          The server does not answer, so what you see may be old. Keep this page open: your edits
          are saved when it is back.
        </Notice>
      )}
      {status?.actions_stopped && (
        <Notice tone="warn">
          All actions are stopped. Alarms are still raised, but nothing is sent.{" "}
          <a href={href(["operations"])}>Operations</a> has the switch.
        </Notice>
      )}
      {status?.state === "failed" && <Mistakes diagnostics={status.diagnostics.slice(0, 1)} />}
      {status?.problems.slice(0, 2).map((problem) => (
        <Notice key={problem} tone="warn">
          <Prose text={problem} />
        </Notice>
      ))}
    </div>
  );
}
