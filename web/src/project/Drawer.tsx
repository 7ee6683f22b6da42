import { ChevronDown, ChevronUp } from "lucide-react";
import type { ReactNode } from "react";
import type { Diagnostic } from "../api/shapes";
import { Badge } from "../ui/Badge";
import { IconButton } from "../ui/Button";
import { Tabs } from "../ui/Tabs";
import { useCheck } from "./check";
import { Problems } from "./Problems";

export interface DrawerTab {
  key: string;
  label: ReactNode;
  body: ReactNode;
}

interface Props {
  tabs: DrawerTab[];
  /** The open tab, or "" while the drawer is shut. */
  current: string;
  onChange: (key: string) => void;
}

function problemsTab(diagnostics: Diagnostic[]): DrawerTab {
  return {
    key: "problems",
    label: (
      <>
        Problems<Badge tone={diagnostics.length ? "bad" : "good"}>{diagnostics.length}</Badge>
      </>
    ),
    body: diagnostics.length ? (
      <Problems diagnostics={diagnostics} />
    ) : (
      <p className="muted">The project has no mistakes.</p>
    ),
  };
}

/** The panel under an editor. The project's problems are always its first tab. */
export function Drawer({ tabs, current, onChange }: Props) {
  const diagnostics = useCheck(({ report }) => report?.diagnostics) ?? [];
  const all = [problemsTab(diagnostics), ...tabs];
  const shown = all.find(({ key }) => key === current);
  return (
    <section className="drawer" aria-label="Drawer">
      <header className="row">
        <Tabs tabs={all} current={current} onChange={onChange} />
        <IconButton
          icon={shown ? ChevronDown : ChevronUp}
          label={shown ? "Hide the drawer" : "Show the drawer"}
          onClick={() => onChange(shown ? "" : "problems")}
        />
      </header>
      {shown && (
        <div className="drawer-body" role="tabpanel">
          {shown.body}
        </div>
      )}
    </section>
  );
}
