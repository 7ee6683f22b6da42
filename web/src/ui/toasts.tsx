import { create } from "zustand";
import { Notice, type NoticeTone } from "./Notice";
import { Prose } from "./Prose";

interface Toast {
  text: string;
  tone: NoticeTone;
}

const useToast = create<{ shown?: Toast }>(() => ({}));

export function toast(text: string, tone: NoticeTone = "good") {
  const shown = { text, tone };
  useToast.setState({ shown });
  const hide = () => useToast.getState().shown === shown && useToast.setState({ shown: undefined });
  setTimeout(hide, tone === "good" ? 3000 : 8000);
}

export function Toasts() {
  const shown = useToast((state) => state.shown);
  return (
    <div className="toasts">
      {shown && (
        <Notice tone={shown.tone}>
          <p>
            <Prose text={shown.text} />
          </p>
        </Notice>
      )}
    </div>
  );
}
