import "../../hop_lineage_provider/render/assets/palette.css";
import "../../hop_lineage_provider/render/assets/graph.css";
import "./styles/base.css";
import "./styles/page.css";
import "./styles/panel.css";
import { render } from "preact";
import { App } from "./App";
import { startAddress } from "./address";
import { followTheme } from "./frame";

followTheme();
startAddress();
render(<App />, document.getElementById("page") as HTMLElement);
