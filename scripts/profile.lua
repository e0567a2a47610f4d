-- Makes the HTML report from what `kscript profile --json` wrote:
--
--   kscript profile.lua profile.json profile.html
local draw = require("lib.profile")
local tame = require("lib.report").tame

local input, output = table.unpack(ks.args())
if not output or output:match("%.json$") then
  io.stderr:write("usage: kscript profile.lua PROFILE.json PROFILE.html\n")
  ks.exit(2)
end

local profile = tame(ks.read_json(input))
local is_profile = type(profile) == "table" and profile.version == 1 and profile.timeline
ks.assert(is_profile, ("`%s` is not from `kscript profile --json`"):format(input))

local data = { timeline = draw.timeline(profile), flames = draw.flames(profile), roofline = draw.roofline(profile) }
data.sources, data.profile = draw.sources(profile), profile
profile.code, profile.stacks, profile.timeline, profile.sources = nil, nil, nil, nil
ks.write_file(output, ks.render(ks.here("templates/profile.html"), data))
