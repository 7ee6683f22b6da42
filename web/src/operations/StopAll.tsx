import { OctagonX, Play } from "lucide-react";
import { useState } from "react";
import { send } from "../api/client";
import { refreshStatus, useStatus } from "../api/status";
import { useAction } from "../api/useAction";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";

/** Stopping takes one click. It is going on again that asks first. */
export function StopAll() {
  const isStopped = useStatus((state) => state.status?.actions_stopped);
  const [isAsking, setAsking] = useState(false);
  const { run: set, busy } = useAction(async (stopped: boolean) => {
    await send("PUT", "stop-all", { stopped });
    await refreshStatus();
    setAsking(false);
  });
  if (!isStopped)
    return (
      <Button look="danger" icon={OctagonX} busy={busy} onClick={() => set(true)}>
        Stop all actions
      </Button>
    );
  return (
    <>
      <Button icon={Play} onClick={() => setAsking(true)}>
        Resume actions
      </Button>
      {isAsking && (
        <Dialog
          title="Resume actions?"
          onClose={() => setAsking(false)}
          footer={
            <>
              <Button onClick={() => setAsking(false)}>Keep them stopped</Button>
              <Button look="primary" busy={busy} onClick={() => set(false)}>
                Resume
              </Button>
            </>
          }
        >
          <p>
            Rules will command devices again. What was suppressed meanwhile is not sent later, so
            look under Actions for a device that missed a command.
          </p>
        </Dialog>
      )}
    </>
  );
}
