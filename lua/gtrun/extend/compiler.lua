-- The system's C compiler: $CC, or else cc.

local compiler = {}

---@param word string
---@return string
local function quote(word)
  return "'" .. word:gsub("'", "'\\''") .. "'"
end

compiler.quote = quote

---Runs a program through the shell.
---@param program string may have options of its own
---@param words string[]
---@return integer status
---@return string output with what it wrote to stderr
function compiler.execute(program, words)
  local command = { program }
  for i, word in ipairs(words) do
    command[i + 1] = quote(word)
  end
  if not io.popen then
    return 1, "this Lua state has no io.popen to run it with\n"
  end
  -- The shell reports the status, since a host that reaps or ignores its children would hide it.
  local line = table.concat(command, " ") .. ' 2>&1 </dev/null; echo " $?"'
  local pipe <close> = assert(io.popen(line))
  local output, status = pipe:read("a"):match("^(.*) (%d+)\n$")
  return math.tointeger(tonumber(status)) or 1, output or ""
end

---Builds a shared library.
---@param words string[] options and files
---@return boolean built
---@return string messages of the compiler
function compiler.run(words)
  local program = (os.getenv("CC") or ""):match("%S.*") or "cc"
  local status, output = compiler.execute(program .. " -shared -fPIC -O2", words)
  if status == 127 then
    output = ("the C compiler '%s' was not found; install gcc, or set CC to another\n"):format(
      program
    )
  elseif status ~= 0 and output == "" then
    output = ("the C compiler '%s' failed with status %d\n"):format(program, status)
  end
  return status == 0, output
end

return compiler
