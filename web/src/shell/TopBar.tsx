import {
  Activity,
  BellRing,
  FlaskConical,
  History,
  LogOut,
  Moon,
  Rocket,
  Sun,
  Workflow,
} from "lucide-react";
import { useEffect, useState } from "react";
import { signOut } from "../api/client";
import { useStatus } from "../api/status";
import { useUnsaved } from "../project/documents";
import { Badge } from "../ui/Badge";
import { Button, IconButton } from "../ui/Button";
import { counted } from "../ui/format";
import { chooseTheme, useTheme } from "../ui/theme";
import type { PageName } from "./App";
import { DeployDialog } from "./DeployDialog";
import logo from "./logo.svg";
import { RunState } from "./RunState";
import { href } from "./route";

const LINKS = [
  { page: "build", label: "Build", Icon: Workflow },
  { page: "operations", label: "Operations", Icon: Activity },
  { page: "backtest", label: "Backtest", Icon: FlaskConical },
  { page: "versions", label: "Versions", Icon: History },
] as const;

export function TopBar({ current }: { current: PageName }) {
  const project = useStatus(({ status }) => status?.project);
  const raised = useStatus(({ status }) => status?.raised ?? 0);
  const changed = useStatus(({ status }) => Boolean(status?.changed.length));
  const unsaved = useUnsaved();
  const dark = useTheme() === "dark";
  const [deploying, setDeploying] = useState(false);

  useEffect(() => {
    document.title = `${raised ? `(${raised}) ` : ""}${project ? `${project} · ` : ""}Tidegate`;
  }, [project, raised]);

  return (
    <header className="top-bar row">
      <div className="brand row">
        <img src={logo} alt="Tidegate" width={24} height={24} />
        <strong className="clipped">{project}</strong>
      </div>
      <nav className="row grow" aria-label="Pages">
        {LINKS.map(({ page, label, Icon }) => (
          <a
            key={page}
            className="row"
            href={href([page])}
            aria-current={page === current ? "page" : undefined}
          >
            <Icon />
            {label}
          </a>
        ))}
      </nav>
      {raised > 0 && (
        <a href={href(["operations", "alarms"])}>
          <Badge tone="bad">
            <BellRing />
            {counted(raised, "alarm")}
          </Badge>
        </a>
      )}
      <RunState />
      <Button
        look={changed || unsaved ? "primary" : "plain"}
        icon={Rocket}
        onClick={() => setDeploying(true)}
      >
        Deploy
      </Button>
      <IconButton
        icon={dark ? Sun : Moon}
        label={dark ? "Light theme" : "Dark theme"}
        onClick={() => chooseTheme(dark ? "light" : "dark")}
      />
      <IconButton icon={LogOut} label="Sign out" onClick={signOut} />
      {deploying && <DeployDialog onClose={() => setDeploying(false)} />}
    </header>
  );
}
