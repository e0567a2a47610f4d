//! Opens a page in Chromium.

use std::fs;
use std::process::Command;

use serde_json::Value as Json;

use super::run;

/// Loads a page, and returns the value of a JavaScript expression about it.
///
/// In the expression, `all(selector)` lists the page's matching elements, and `texts(selector)` lists their texts.
pub fn in_chromium(html: &str, expression: &str) -> Json {
    let folder = tempfile::tempdir().unwrap();
    let probe = format!(
        "<meta charset=utf-8><iframe src=report.html></iframe><script>onload = () => {{\n\
         const all = selector => [...frames[0].document.querySelectorAll(selector)];\n\
         const texts = selector => all(selector).map(element => element.textContent);\n\
         document.body.textContent = '@@' + encodeURIComponent(JSON.stringify({expression})) + '@@'; }}</script>"
    );
    fs::write(folder.path().join("report.html"), html).unwrap();
    fs::write(folder.path().join("probe.html"), probe).unwrap();
    // The sandbox refuses to run as root, as CI does. No name resolves, so the page is offline.
    let flags =
        "--headless --no-sandbox --disable-gpu --allow-file-access-from-files --user-data-dir=profile --dump-dom";
    let mut chromium = Command::new("chromium");
    let ran = run(chromium
        .current_dir(&folder)
        .args(flags.split(' '))
        .args(["--host-resolver-rules=MAP * ~NOTFOUND", "probe.html"]));
    let value = ran.stdout.split("@@").nth(1).unwrap_or_else(|| panic!("{ran:?}"));
    serde_json::from_str(&percent_encoding::percent_decode_str(value).decode_utf8_lossy())
        .unwrap_or_else(|_| panic!("{ran:?}"))
}
