-- What the specs of extensions share.

local assert = require("luassert")
local core = require("gt.core")
local gt = require("gt")

local helpers = { hasCompiler = (pcall(core.cuda.libraries)) } -- NVRTC

function helpers.refuses(text, f, ...)
  local ok, message = pcall(f, ...)
  assert.is_false(ok, "expected an error with: " .. text)
  assert.matches(text, message, 1, true)
end

-- How much each of gt.counts rose while the work ran.
function helpers.counted(work)
  gt.flush()
  local before = gt.counts()
  work()
  gt.flush()
  local counts = gt.counts()
  for key, value in pairs(before) do
    counts[key] = counts[key] - value
  end
  return counts
end

-- The file and line of the caller, `ahead` lines on.
function helpers.place(ahead)
  local frame = debug.getinfo(2, "Sl")
  return frame.short_src, frame.currentline + ahead
end

return helpers
