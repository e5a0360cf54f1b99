-- The standard library as it was before gtrun.luajit replaced parts of it. Code that was loaded
-- earlier holds these functions, and when it is saved they are found here by name.

local originals = {}

for _, library in ipairs({ "_G", "debug", "math", "os", "string", "table" }) do
  local functions = {}
  for name, value in pairs(package.loaded[library]) do
    functions[name] = type(value) == "function" and value or nil
  end
  originals[library == "_G" and "base" or library] = functions
end

return originals
