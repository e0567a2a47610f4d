-- These 41 small tables would expand to 2^40 parts.
local t = { 1 }
for _ = 1, 40 do t = { t, t } end
ks.json(t)
