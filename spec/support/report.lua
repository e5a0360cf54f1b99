-- A busted output handler: prints the failures, then one line of counts for spec/run.lua.

local SHOWN = 12

return function()
  local busted = require("busted")
  local handler = require("busted.outputHandlers.base")()
  local now = require("gtrun.core").now
  local started = now()
  busted.subscribe({ "exit" }, function()
    local faults =
      table.move(handler.errors, 1, #handler.errors, #handler.failures + 1, handler.failures)
    for i = 1, math.min(#faults, SHOWN) do
      io.write("  - ", faults[i].name, "\n    ", tostring(faults[i].message):sub(1, 600), "\n")
    end
    if #faults > SHOWN then
      io.write("  and ", #faults - SHOWN, " more\n")
    end
    io.write(
      ("\ncounts %d %d %d %.1f\n"):format(
        handler.successesCount,
        #faults,
        handler.pendingsCount,
        now() - started
      )
    )
    return nil, true
  end)
  return handler
end
