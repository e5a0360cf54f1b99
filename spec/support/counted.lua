-- counted(body): what `body` adds to each of gt.counts(), once it has been launched.

local gt = require("gt")

return function(body)
  gt.flush()
  local before = gt.counts()
  body()
  gt.flush()
  local added = gt.counts()
  for key, count in pairs(before) do
    added[key] = added[key] - count
  end
  return added
end
