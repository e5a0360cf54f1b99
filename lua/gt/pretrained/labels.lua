-- The names of a model's classes.

local fields = require("gtrun.base.fields")

---@param place string
---@param config table config.json
---@return string[]? names
return function(place, config)
  local given = config.label_names or config.id2label
  if given == nil then
    return nil
  end
  local names = {}
  for i = 1, require("pl.tablex").size(fields.one(place, "the labels", fields.table, given)) do
    local name = given[i] or given[tostring(i - 1)]
    names[i] = fields.one(place, "the label of class " .. i - 1, fields.text, name)
  end
  return names
end
