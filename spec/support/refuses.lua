-- refuses(text, f, ...): the call raises an error that has this text and names the spec's line.

local assert = require("luassert")

return function(text, f, ...)
  local ok, message = pcall(f, ...)
  assert.is_false(ok, "expected an error that says: " .. text)
  assert.matches(text, message, 1, true)
  assert.matches("^[^:]*spec/[^:]*:%d+: ", message)
end
