import { useState } from "react";
import { withHint } from "../api/shapes";
import { useStatus } from "../api/status";
import { Notice } from "../ui/Notice";
import { Prose } from "../ui/Prose";
import { href } from "./route";

/** What everyone must know, whichever page they are on. */
export function Banners() {
  const { status, unreachable } = useStatus();
  const [dismissed, setDismissed] = useState<string>();
  const cause = status?.state === "failed" ? status.diagnostics[0] : undefined;
  const failure = cause && withHint(cause);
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
      {failure && failure !== dismissed && (
        <Notice tone="bad">
          <div className="row">
            <p className="grow">
              {status?.version ? "The run failed." : "The project did not start."}{" "}
              <Prose text={failure} />
            </p>
            <button type="button" onClick={() => setDismissed(failure)}>
              Hide
            </button>
          </div>
        </Notice>
      )}
      {!!status?.untrained.length && (
        <Notice tone="warn">
          Running without {status.untrained.join(", ")}, so the answers are NULL. Once there is some
          history, <a href={href(["backtest", "models"])}>train the models</a> and deploy.
        </Notice>
      )}
      {status?.problems.slice(0, 2).map((problem) => (
        <Notice key={problem} tone="warn">
          <Prose text={problem} />
        </Notice>
      ))}
    </div>
  );
}
