-- `gtrun build`: compiles C files into modules that `require` finds.

local compiler = require("gtrun.extend.compiler")
local core = require("gtrun.core")
local sources = require("gtrun.extend.source")
local toolchain = require("gtrun.command.toolchain")

local USAGE = [[
usage: gtrun build [-o FILE.so] FILE.c ... [options for the compiler]

Makes NAME.so in the working directory for each C or C++ file that defines luaopen_NAME. The other
files are linked into each. Options such as -g, -DNAME, -Ifolder and -lname go to the compiler: $CC,
or cc.
]]

---Options of the compiler whose value is the next word.
local VALUED = {}
for option in ("-D -I -L -U -l -include -isystem -Xlinker"):gmatch("%S+") do
  VALUED[option] = true
end

local LANGUAGES = { c = "C", C = "C++", cc = "C++", cpp = "C++", cxx = "C++" }

---@class gt.build.Plan
---@field modules {file: string, name: string}[]
---@field shared string[] files and options for every module, in the order given
---@field output? string
---@field cpp? boolean whether any file is C++

---@param message string
---@param ... any
local function misuse(message, ...)
  error({ misuse = "build: " .. message:format(...) })
end

---@param file string
---@return string? name that follows luaopen_; the file's own, if it defines several
local function moduleIn(file)
  local handle <close>, problem = io.open(file)
  local text = handle and handle:read("a") or misuse("cannot read %s", problem or file)
  local found
  for name in sources.withoutComments(text):gmatch("%f[%w_]luaopen_([%w_]+)%s*%b()%s*{") do
    found = (not found or name == file:match("([^/]*)%.%a+$")) and name or found
  end
  return found
end

---Lua looks for luaopen_a_b in a/b.so, and leaves out whatever follows a hyphen.
---@param output string
---@param name string
---@return boolean
local function opens(output, name)
  local stem = output:match("([^/]*)%.so$"):match("^[^-]*")
  return ("_" .. name):sub(-#stem - 1) == "_" .. stem
end

---@param words string[]
---@return gt.build.Plan
local function parse(words)
  local plan, at = { modules = {}, shared = {} }, 1
  while words[at] do
    local word = words[at]
    local value = (word == "-o" or VALUED[word])
      and (words[at + 1] or misuse("%s needs a value", word))
    local language = LANGUAGES[word:match("^[^-].*%.(%a+)$")]
    local name = language and moduleIn(word)
    plan.cpp = plan.cpp or language == "C++"
    if word:find("^%-o") then
      plan.output = value or word:sub(3)
    elseif word:find("%.cu$") then
      misuse("%s: CUDA source is compiled when it runs; name it in a C file's GTRUN_SOURCE", word)
    elseif name then
      table.insert(plan.modules, { file = word, name = name })
    else
      table.insert(plan.shared, word)
      plan.shared[#plan.shared + 1] = value or nil
    end
    at = at + (value and 2 or 1)
  end
  if #plan.modules == 0 then
    misuse("expected a C file that defines a function luaopen_NAME")
  elseif plan.output and #plan.modules > 1 then
    misuse("-o names one module, and these files define %d", #plan.modules)
  elseif plan.output and not plan.output:find("%.so$") then
    misuse("expected a name that ends in .so after -o, got '%s'", plan.output)
  elseif plan.output and not opens(plan.output, plan.modules[1].name) then
    local name = plan.modules[1].name
    misuse("require would not find luaopen_%s in %s: name it %s.so", name, plan.output, name)
  end
  return plan
end

---@param file string
---@param output string
---@param plan gt.build.Plan
---@return boolean built
local function build(file, output, plan)
  local places = core.locations
  local words = { "-Wall", "-fno-math-errno" }
  local function add(list)
    table.move(list, 1, #list, #words + 1, words)
  end
  add({ not plan.cpp and "-Werror=implicit-function-declaration" or nil })
  add({ "-I" .. places.include, "-o", output, file })
  add(plan.shared)
  local headers = toolchain.luaHeaders()
  add({ headers and "-I" .. headers })
  for _, folder in ipairs(toolchain.includes) do
    add({ "-I" .. folder })
  end
  add({ "-I" .. require("paths").dirname(file) }) -- for the files that TH's generators include
  add({
    "-L" .. toolchain.prefix .. "/lib",
    "-Wl,--push-state,--as-needed",
    "-lTH",
    "-Wl,--pop-state",
  })
  -- Not to Lua, of which a process must have only one.
  add({ "-L" .. places.library, "-lgtrun", "-lm", plan.cpp and "-lstdc++" or nil })
  -- For a stock Lua that loads the module before torch.
  add({ "-Xlinker", "-rpath", "-Xlinker", places.library })
  local built, messages = compiler.run(words)
  io.stderr:write(messages)
  if not built and not headers then
    io.stderr:write(
      "gtrun: Lua's headers were not found: install liblua5.4-dev, or pass -IFOLDER\n"
    )
  end
  return built
end

---The linker cannot tell, since it must leave Lua's functions undefined.
---@param name string
---@param output string
---@param plan gt.build.Plan
---@return string? problem that `require` would meet
local function checkLoading(name, output, plan)
  local places = core.locations
  if
    not plan.output
    and package.searchpath(
      name,
      ("%s/?.lua;%s/?/init.lua"):format(places.packages, places.packages)
    )
  then
    return ("require('%s') finds gtrun's own package first; rename luaopen_%s"):format(name, name)
  end
  -- A sanitizer's run-time would end this process.
  if not ((os.getenv("CC") or "") .. table.concat(plan.shared)):find("-fsanitize", 1, true) then
    require("gtrun.native.th") -- which it may have been linked to
    local _, problem =
      package.loadlib(output:find("/") and output or "./" .. output, "luaopen_" .. name)
    local unseen = plan.cpp and problem and problem:find("luaopen_", 1, true)
    return problem
      and "it will not load: " .. problem .. (unseen and '; declare it extern "C"' or "")
  end
end

---@param words string[] those after "build"
---@return integer status
local function main(words)
  if #words == 0 or words[1] == "--help" or words[1] == "-h" then
    (#words == 0 and io.stderr or io.stdout):write(USAGE)
    return #words == 0 and 2 or 0
  end
  local plan = parse(words)
  for _, module in ipairs(plan.modules) do
    local output = plan.output or module.name .. ".so"
    if not build(module.file, output, plan) then
      io.stderr:write("gtrun: ", output, " was not built\n")
      return 1
    end
    local problem = checkLoading(module.name, output, plan)
    if problem then
      io.stderr:write("gtrun: warning: ", output, ": ", problem, "\n")
    end
    io.write("built ", output, "\n")
  end
  return 0
end

return { main = main }
