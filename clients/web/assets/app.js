// The server draws every page. These scripts fetch it with the token, and add what needs a mouse.

import { watchButtons } from "./actions.js";
import { Chart } from "./chart.js";
import { goLive } from "./live.js";
import { Log } from "./log.js";
import { Probe } from "./probe.js";
import { Sweep } from "./sweep.js";
import { watchToken } from "./token.js";

watchToken();
customElements.define("jq-chart", Chart);
customElements.define("jq-log", Log);
customElements.define("jq-probe", Probe);
customElements.define("jq-sweep", Sweep);
watchButtons();
goLive();
