-- `given.input` is that of the latest call of a module's `forward`. Containers call `updateOutput`,
-- so this tells the script's own tensors from those that pass between layers.

---@type { input: any }
return setmetatable({}, { __mode = "v" })
