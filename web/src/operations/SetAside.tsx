import { get } from "../api/client";
import { EVERY_SECOND, useLoaded } from "../api/useLoaded";
import { Failure } from "../ui/Mistakes";
import { Card } from "../ui/Page";
import { Prose } from "../ui/Prose";
import { Table } from "../ui/Table";

interface SetAsideRow {
  input: string;
  position: string | null;
  reason: string;
  raw: string | null;
}

const SHOWN = 50;
const LONGEST_TEXT = 600;

export function SetAside() {
  return (
    <>
      <Latest stream="rejected" title="Rejected">
        No row was rejected. One that cannot be read, or on which an expression fails, is kept here.
      </Latest>
      <Latest stream="late" title="Late">
        No row was late. One that comes after its window has closed is kept here.
      </Latest>
    </>
  );
}

function Latest({ stream, title, children }: { stream: string; title: string; children: string }) {
  const { data, error } = useLoaded(
    (signal) => get<{ rows: SetAsideRow[] }>(`${stream}?limit=${SHOWN}`, signal),
    stream,
    EVERY_SECOND,
  );
  if (!data) return <Failure error={error} />;
  const note = data.rows.length === SHOWN && <span className="muted">The latest {SHOWN}</span>;
  return (
    <Card title={title} flush actions={note}>
      {data.rows.length ? (
        <Table
          items={data.rows}
          keyOf={(_, index) => index}
          columns={[
            {
              title: "Input",
              cell: ({ input, position }) => (
                <>
                  <strong>{input}</strong>
                  <div className="muted small clipped">{position !== input && position}</div>
                </>
              ),
            },
            { title: "Reason", cell: (each) => <Prose text={each.reason} /> },
            {
              title: "As it came",
              cell: ({ raw }) => (
                <div className="mono broken">
                  {raw?.slice(0, LONGEST_TEXT)}
                  {raw && raw.length > LONGEST_TEXT && "…"}
                </div>
              ),
            },
          ]}
        />
      ) : (
        <p className="muted padded">{children}</p>
      )}
    </Card>
  );
}
