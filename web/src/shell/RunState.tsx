import { type Status, useStatus } from "../api/status";
import { Badge, type Tone } from "../ui/Badge";
import { href } from "./route";

const STATES: Record<Status["state"], [string, Tone]> = {
  idle: ["Nothing deployed", "neutral"],
  starting: ["Starting", "accent"],
  running: ["Running", "good"],
  finished: ["Finished", "neutral"],
  failed: ["Failed", "bad"],
};

export function RunState() {
  const { status, unreachable } = useStatus();
  if (!status || unreachable) return null;
  const [label, tone] = STATES[status.state];
  const cut = [...status.inputs, ...status.outputs].filter((link) => link.connected === false);
  const troubled = status.state === "running" && cut.length > 0;
  return (
    <a href={href(["operations"])} aria-label="The run" className="run-state">
      <Badge
        tone={troubled ? "warn" : tone}
        title={cut.map((link) => `${link.name}: ${link.error ?? "not connected"}`).join("\n")}
      >
        <i />
        {label}
        {status.version !== null && ` · version ${status.version}`}
        {status.dry_run && " · dry run"}
        {troubled && ` · ${cut.length} not connected`}
      </Badge>
    </a>
  );
}
