-- `gtrun help NAME`: prints the reference for a name, or searches it for words.

local help = {}

---@param words string[]
---@return integer status 1 if nothing matches
function help.main(words)
  local subject = table.concat(words, " ")
  local text = require("gtrun.manual.help").text(subject)
  if not text then
    io.stderr:write(("gtrun help: the reference has nothing about '%s'\n"):format(subject))
    return 1
  end
  io.stdout:write(text)
  return 0
end

return help
