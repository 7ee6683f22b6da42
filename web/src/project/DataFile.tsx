import { sample } from "../api/sample";
import { useLoaded } from "../api/useLoaded";
import { Failure } from "../ui/Mistakes";
import { Card } from "../ui/Page";
import { Rows } from "../ui/Rows";

export function DataFile({ path }: { path: string }) {
  const { data, error } = useLoaded((signal) => sample({ url: path }, signal), path);
  return (
    <section className="work padded">
      <h1>{path}</h1>
      <Failure error={error} />
      {data && (
        <>
          <Card title="First rows" flush>
            <Rows columns={data.columns} rows={data.rows} />
          </Card>
          <Card title="To read it in SQL">
            <pre>{data.declaration}</pre>
          </Card>
        </>
      )}
    </section>
  );
}
