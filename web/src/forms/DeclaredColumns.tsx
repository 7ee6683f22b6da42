import { ScanSearch } from "lucide-react";
import { useState } from "react";
import { failedWith } from "../api/client";
import { type Sample, sample } from "../api/sample";
import { useLoaded } from "../api/useLoaded";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { counted } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Notice } from "../ui/Notice";
import { Prose } from "../ui/Prose";
import { Rows } from "../ui/Rows";
import { useForm } from "./context";
import { ListInput } from "./lists";
import { folderOf } from "./plain";
import { asText, type ControlProps, withEntry } from "./schema";

const LISTENING = 3;

export function DeclaredColumns(props: ControlProps) {
  const { settings, setSettings } = useForm();
  const [looking, setLooking] = useState(false);

  function accept({ columns, time }: Sample) {
    setSettings(withEntry({ ...settings, columns }, "time", time));
    setLooking(false);
  }

  return (
    <>
      <Button
        look={props.value ? "plain" : "primary"}
        icon={ScanSearch}
        disabled={!settings.url}
        onClick={() => setLooking(true)}
      >
        Look at samples
      </Button>
      <ListInput {...props} />
      {looking && <Samples onAccept={accept} onClose={() => setLooking(false)} />}
    </>
  );
}

function Samples({
  onAccept,
  onClose,
}: {
  onAccept: (sample: Sample) => void;
  onClose: () => void;
}) {
  const {
    file,
    settings: { url: written, columns: _, ...settings },
  } = useForm();
  const [silent, setSilent] = useState(false);
  const url = /^(\w[\w.+-]*:|\/|\$)/.test(asText(written))
    ? asText(written)
    : folderOf(file) + asText(written);

  /** A sensor may speak once a minute, so this listens for as long as the dialog is open. */
  async function listen(signal: AbortSignal, seconds = LISTENING): Promise<Sample> {
    try {
      return await sample(
        { url, settings, seconds, limit: seconds === LISTENING ? 10 : 1 },
        signal,
      );
    } catch (error) {
      if (!failedWith(error, "empty-input") || !url.includes("://")) throw error;
      setSilent(true);
      return listen(signal, 10);
    }
  }

  const { data, error, loading, reload } = useLoaded(listen, url);
  const found = error || loading ? undefined : data;
  const footer = (
    <>
      <Button busy={loading} onClick={reload}>
        Look again
      </Button>
      <Button look="primary" disabled={!found} onClick={() => found && onAccept(found)}>
        Use these columns
      </Button>
    </>
  );
  return (
    <Dialog title="Samples" width={760} footer={footer} onClose={onClose}>
      <p className="mono muted">{url}</p>
      {loading && (
        <p>
          {silent
            ? "Nothing has come yet. Still listening: have the device send something, or check the address."
            : "Reading…"}
        </p>
      )}
      {!loading && <Failure error={error} />}
      {found && (
        <>
          <div className="card">
            <Rows columns={found.columns} rows={found.rows} />
          </div>
          <p className="muted">
            {counted(found.columns.length, "column")}.{" "}
            {found.time && (
              <>
                Each row's time is <code>{found.time}</code>.
              </>
            )}{" "}
            You can change names and types afterwards.
          </p>
          {found.rejected > 0 && (
            <Notice tone="warn">
              <p>
                <Prose
                  text={`${counted(found.rejected, "row")} did not fit: ${found.first_cause}`}
                />
              </p>
            </Notice>
          )}
        </>
      )}
    </Dialog>
  );
}
