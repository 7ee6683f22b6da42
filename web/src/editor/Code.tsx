import "./editor.css";
import {
  acceptCompletion,
  autocompletion,
  type CompletionSource,
  closeBrackets,
  closeBracketsKeymap,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching } from "@codemirror/language";
import { lintGutter, lintKeymap, setDiagnostics } from "@codemirror/lint";
import { search, searchKeymap } from "@codemirror/search";
import { Annotation, type Extension, Transaction } from "@codemirror/state";
import {
  EditorView,
  highlightActiveLine,
  keymap,
  lineNumbers,
  placeholder as showPlaceholder,
  tooltips,
} from "@codemirror/view";
import { useEffect, useEffectEvent, useRef } from "react";
import { highlighting, LANGUAGES } from "./languages";

export interface Mark {
  from: number;
  to: number;
  message: string;
}

interface Props {
  shape: "line" | "box" | "file";
  language: keyof typeof LANGUAGES;
  label: string;
  placeholder?: string;
  text: string;
  onChange: (text: string) => void;
  /** Without these, the earlier marks stay, and move with the text. */
  marks?: Mark[];
  complete?: CompletionSource;
  /** Each new object here takes the cursor to its line. */
  goTo?: { line: number };
}

const fromOutside = Annotation.define<boolean>();

const SHAPES: Record<Props["shape"], Extension> = {
  line: [EditorView.lineWrapping, keymap.of([{ key: "Enter", run: () => true }])],
  box: EditorView.lineWrapping,
  file: [
    EditorView.lineWrapping,
    lintGutter(),
    lineNumbers(),
    highlightActiveLine(),
    search({ top: true }),
    keymap.of([indentWithTab, ...searchKeymap, ...lintKeymap]),
  ],
};

export function Code({
  shape,
  language,
  label,
  placeholder = "",
  text,
  onChange,
  marks,
  complete,
  goTo,
}: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(undefined);
  const changed = useEffectEvent(onChange);
  const offer = useEffectEvent<CompletionSource>((context) => complete?.(context) ?? null);
  const currentText = useEffectEvent(() => text);

  useEffect(() => {
    const view = new EditorView({
      parent: frame.current as HTMLElement,
      doc: currentText(),
      extensions: [
        keymap.of([{ key: "Tab", run: acceptCompletion }]),
        SHAPES[shape],
        LANGUAGES[language],
        highlighting,
        history(),
        bracketMatching(),
        closeBrackets(),
        autocompletion({ override: [(context) => offer(context)], icons: false }),
        tooltips({ position: "fixed" }),
        showPlaceholder(placeholder),
        keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap]),
        EditorView.contentAttributes.of({ "aria-label": label }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((each) => each.annotation(fromOutside)))
            changed(state.doc.toString());
        }),
      ],
    });
    editor.current = view;
    return () => view.destroy();
  }, [shape, language, label, placeholder]);

  useEffect(() => {
    const view = editor.current as EditorView;
    if (view.state.doc.eq(view.state.toText(text))) return;
    view.dispatch({
      changes: { from: 0, to: view.state.doc.length, insert: text },
      annotations: [fromOutside.of(true), Transaction.addToHistory.of(false)],
    });
  }, [text]);

  useEffect(() => {
    const view = editor.current as EditorView;
    if (!marks) return;
    const within = (offset: number) => Math.min(offset, view.state.doc.length);
    const diagnostics = marks.map(({ from, to, message }) => ({
      from: within(from),
      to: within(to),
      message,
      severity: "error" as const,
    }));
    view.dispatch(setDiagnostics(view.state, diagnostics));
  }, [marks]);

  useEffect(() => {
    const view = editor.current as EditorView;
    if (!goTo) return;
    const { from } = view.state.doc.line(Math.min(goTo.line, view.state.doc.lines));
    view.dispatch({
      selection: { anchor: from },
      effects: EditorView.scrollIntoView(from, { y: "center" }),
    });
    view.focus();
  }, [goTo]);

  return <div ref={frame} className={`code ${shape}`} />;
}
