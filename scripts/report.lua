-- Makes a report from what `kscript test --json` wrote. Several files, such as those of shards, give one report:
--
--   kscript report.lua results.json… report.html
--
-- The extension of the output's name chooses the template. A name with no extension gets Markdown.
local report = require("lib.report")

local inputs = ks.args()
local output = table.remove(inputs)
if #inputs == 0 or output:match("%.json$") then
  io.stderr:write("usage: kscript report.lua RESULTS.json… REPORT.html|REPORT.md\n")
  ks.exit(2)
end

local cases, findings = report.read(inputs)
local data = { tests = report.tests(cases), findings = findings, passed = 0, failed = 0, allowed = 0 }
data.warnings = report.warnings(cases)
for _, case in ipairs(cases) do
  if case.ok then data.passed = data.passed + 1 else data.failed = data.failed + 1 end
end
for _, finding in ipairs(findings) do
  if finding.allowed then data.allowed = data.allowed + 1 end
end

local extension = output:match("[^/]%.(%w+)$") or "md"
ks.write_file(output, ks.render(ks.here("templates/report." .. extension:lower()), data))
