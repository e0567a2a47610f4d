-- Makes the HTML report from what `kscript profile --json` wrote:
--
--   kscript profile.lua profile.json profile.html
local draw = require("lib.profile")
local escape_controls = require("lib.report").escape_controls

local input, output = table.unpack(ks.args())
if not output or output:match("%.json$") then
  io.stderr:write("usage: kscript profile.lua PROFILE.json PROFILE.html\n")
  ks.exit(2)
end

local profile = escape_controls(ks.read_json(input))
local is_profile = type(profile) == "table" and profile.version == 1 and profile.timeline
ks.assert(is_profile, ("`%s` is not from `kscript profile --json`"):format(input))

local data = {
  timeline = draw.timeline(profile),
  flames = draw.flames(profile),
  roofline = draw.roofline(profile),
  sources = draw.sources(profile),
  profile = profile,
}
-- The pictures replace these large fields, so the template is not given them.
for _, field in ipairs({ "code", "stacks", "timeline", "sources" }) do profile[field] = nil end
ks.write_file(output, ks.render(ks.here("templates/profile.html"), data))
