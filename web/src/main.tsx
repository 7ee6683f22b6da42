import "./styles/font.css";
import "./styles/tokens.css";
import "./styles/base.css";
import "./ui/ui.css";
import { createRoot } from "react-dom/client";
import { adoptToken } from "./api/client";
import { App } from "./shell/App";

adoptToken();
createRoot(document.getElementById("root") as HTMLElement).render(<App />);
