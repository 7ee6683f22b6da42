import { Rocket } from "lucide-react";
import { useState } from "react";
import { ApiError, post } from "../api/client";
import { refreshStatus } from "../api/status";
import { useLoaded } from "../api/useLoaded";
import { saveAll } from "../project/documents";
import { refreshFiles } from "../project/files";
import { Problems } from "../project/Problems";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/Field";
import { Failure } from "../ui/Mistakes";
import { Notice } from "../ui/Notice";
import { Prose } from "../ui/Prose";
import { toast } from "../ui/toasts";
import { go } from "./route";

const CHANGES = { added: "good", changed: "accent", removed: "bad" } as const;

interface Preview {
  changed: { path: string; change: keyof typeof CHANGES }[];
  effects: string[];
}

/** The versions let the server refuse a deploy of anything but what was shown. */
async function previewSaved(signal: AbortSignal) {
  await saveAll();
  const programs = (await refreshFiles()).filter(({ version }) => version !== null);
  const versions = Object.fromEntries(programs.map(({ path, version }) => [path, version]));
  return { ...(await post<Preview>("deploy/preview", {}, signal)), versions };
}

export function DeployDialog({ onClose }: { onClose: () => void }) {
  const preview = useLoaded(previewSaved, "preview");
  const [note, setNote] = useState("");
  const [busy, setBusy] = useState(false);
  const [refusal, setRefusal] = useState<Error>();
  const error = refusal ?? preview.error;

  async function deploy() {
    setBusy(true);
    try {
      const { version } = await post<{ version: number }>("deploy", {
        note,
        versions: preview.data?.versions,
      });
      await refreshStatus();
      onClose();
      toast(`Version ${version} is deployed.`);
    } catch (failure) {
      setRefusal(failure as Error);
      preview.reload();
      setBusy(false);
    }
  }

  function backtest() {
    go(["backtest"]);
    onClose();
  }

  const footer = (
    <>
      <Button look="quiet" disabled={!preview.data} onClick={backtest}>
        Backtest first
      </Button>
      <span className="grow" />
      <Button onClick={onClose}>Cancel</Button>
      <Button
        look="primary"
        icon={Rocket}
        busy={busy || preview.loading}
        disabled={!preview.data}
        onClick={deploy}
      >
        Deploy now
      </Button>
    </>
  );
  return (
    <Dialog title="Deploy" width={580} footer={footer} onClose={onClose}>
      {preview.loading && <p className="muted">Working out what this would change…</p>}
      {error instanceof ApiError && error.status === 422 ? (
        <>
          <Notice tone="bad">
            This cannot be deployed yet. Whatever runs now goes on running.
          </Notice>
          <Problems diagnostics={error.diagnostics} onFollow={onClose} />
        </>
      ) : (
        <Failure error={error} />
      )}
      {preview.data && (
        <>
          <Consequences preview={preview.data} />
          <Field label="Note for the list of versions">
            <input
              value={note}
              placeholder="What changed, and why"
              onChange={(event) => setNote(event.target.value)}
            />
          </Field>
        </>
      )}
    </Dialog>
  );
}

function Consequences({ preview: { changed, effects } }: { preview: Preview }) {
  return (
    <>
      <section className="stack tight">
        <h3 className="caption">Files</h3>
        {changed.length === 0 && <p className="muted">None differs from the deployed version.</p>}
        {changed.map(({ path, change }) => (
          <p key={path} className="row">
            <Badge tone={CHANGES[change]}>{change}</Badge>
            <span className="mono">{path}</span>
          </p>
        ))}
      </section>
      {effects.length > 0 && (
        <section className="stack tight">
          <h3 className="caption">What will happen</h3>
          <ul className="effects">
            {effects.map((effect) => (
              <li key={effect}>
                <Prose text={effect} />
              </li>
            ))}
          </ul>
        </section>
      )}
    </>
  );
}
