-- Temporary directories and captured output, for the specs of the Lua utilities.

local paths = require("paths")

local scratch = {}

-- Makes a directory that holds the given files, by relative name. Returns its name.
function scratch.directory(files)
  local root = os.tmpname()
  assert(os.remove(root))
  assert(paths.mkdir(root))
  for name, text in pairs(files or {}) do
    assert(paths.mkdir(paths.dirname(root .. "/" .. name)))
    assert(assert(io.open(root .. "/" .. name, "w")):write(text)):close()
  end
  return root
end

-- Calls f. Returns what it wrote through io.write and io.stderr, then its status if it called
-- os.exit, or else the error that it raised.
function scratch.capture(f)
  local file, output, stderr, exit = io.tmpfile(), io.output(), io.stderr, os.exit
  io.output(file)
  io.stderr = file
  os.exit = function(status)
    error(status)
  end
  local _, outcome = pcall(f)
  io.output(output)
  io.stderr, os.exit = stderr, exit
  file:seek("set")
  local text = file:read("a")
  file:close()
  return text, outcome
end

return scratch
