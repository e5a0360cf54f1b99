local helpers = require("spec.extend.helpers")
local scratch = require("spec.lua.scratch")
local support = require("spec.support")

local function read(name)
  local file <close> = assert(io.open(name))
  return file:read("a")
end

local folder

local function gtrun(arguments, environment)
  return support.gtrun(arguments, ("cd %s && %s"):format(support.quote(folder), environment or ""))
end

local function succeeds(arguments)
  local output, status = gtrun(arguments)
  assert.equal(0, status, output)
  return output
end

local DEVICE = support.onGpu and "" or "--device host "
local MODULE = "#include <lua.h>\nint value(void);\n"
  .. "int luaopen_%s(lua_State *L) { lua_pushinteger(L, value() + %d); return 1; }\n"

after_each(function()
  paths.rmall(folder, "yes")
end)

describe("gtrun build", function()
  it("makes a module of each luaopen function, which a script beside it finds", function()
    folder = scratch.directory({
      ["it's here/first.c"] = MODULE:format("one", 1),
      ["second.c"] = "/* int luaopen_not(lua_State *L) { */\n" .. MODULE:format("two", 2),
      ["value.c"] = "int value(void) { return VALUE; }\n",
      ["lib/main.lua"] = "print(require('one') + require('two'))",
    })
    assert.equal("built one.so\nbuilt two.so\n", succeeds("build */*.c *.c -D VALUE=10"))
    assert.equal("23\n", succeeds("lib/main.lua"))
    succeeds("build -o lib/two.so second.c value.c -DVALUE=20")
    assert(os.remove(folder .. "/two.so"))
    assert.equal("33\n", succeeds("lib/main.lua"))
  end)

  it("builds a module that was written on TH and luaT", function()
    folder = scratch.directory({
      ["old.c"] = "#include <TH.h>\n#include <luaT.h>\nint luaopen_old(lua_State *L) {\n"
        .. 'luaT_pushudata(L, THIntTensor_newWithSize1d(3), "torch.IntTensor"); return 1; }',
    })
    assert.equal("built old.so\n", succeeds("build old.c"))
    assert.equal("3\n", succeeds([[-e 'print(require("old"):size(1))']]))
  end)

  it("builds C++, and a module of a dotted name", function()
    folder = scratch.directory({
      ["text.cpp"] = [[
#include <gtrun/embed.h>
#include <lua.hpp>
#include <string>
extern "C" int luaopen_my_text(lua_State *L) {
  gtrun_open(L);
  lua_pushstring(L, std::to_string(42).c_str());
  return 1;
}]],
      ["lib/my/.keep"] = "",
      ["lib/main.lua"] = "print((require('my.text')))",
    })
    assert.equal("built lib/my/text.so\n", succeeds("build text.cpp -o lib/my/text.so"))
    assert.equal("42\n", succeeds("lib/main.lua"))
  end)

  it("says what is wrong", function()
    folder = scratch.directory({
      ["bad.c"] = "#include <lua.h>\nint luaopen_bad(lua_State *L) {\n  return missing(L);\n}\n",
      ["plain.c"] = "int plain;\n",
      ["lone.c"] = MODULE:format("lone", 0),
      ["image.c"] = MODULE:format("image", 0),
      ["mangled.cpp"] = "int luaopen_mangled(struct lua_State *) { return 0; }\n",
    })
    for arguments, expected in pairs({
      ["bad.c"] = { 1, "bad.c:3:" },
      ["plain.c"] = { 2, "defines a function luaopen_NAME" },
      ["absent.c"] = { 2, "cannot read absent.c" },
      ["bad.c k.cu"] = { 2, "GTRUN_SOURCE" },
      ["bad.c -o"] = { 2, "-o needs a value" },
      ["bad.c -o plain.c"] = { 2, "ends in .so" },
      ["bad.c -o good.so"] = { 2, "would not find luaopen_bad in good.so" },
      ["lone.c"] = { 0, "it will not load: ./lone.so: undefined symbol: value" },
      ["image.c"] = { 0, "finds gtrun's own package first" },
      ["mangled.cpp"] = { 0, 'declare it extern "C"' },
      [""] = { 2, "usage: gtrun build" },
    }) do
      local output, status = gtrun("build " .. arguments)
      assert.equal(expected[1], status, output)
      assert.matches(expected[2], output, 1, true)
    end
    assert.matches("'absent-cc' was not found", gtrun("build bad.c", "CC=absent-cc"), 1, true)
    assert.is_false(paths.filep(folder .. "/bad.so"))
  end)
end)

describe("examples/extension", function()
  local source, demo = read("examples/extension/snake.c"), read("examples/extension/demo.lua")

  it("builds, checks its gradients and trains", function()
    folder = scratch.directory({ ["snake.c"] = source, ["demo.lua"] = demo })
    assert.equal("built snake.so\n", succeeds("build *.c"))
    local output = succeeds(DEVICE .. "demo.lua")
    assert.matches("^torch.FloatTensor .*\ntorch.CudaTensor .* %-> 0%.00", output)
  end)

  if helpers.hasCompiler then
    it("points at the line of an error in its CUDA part", function()
      local line = select(2, source:match("^.*float sum = 0;"):gsub("\n", "")) + 1
      local broken = source:gsub("float sum = 0;", "float sum = nought;")
      folder = scratch.directory({ ["snake.c"] = broken, ["demo.lua"] = demo })
      succeeds("build snake.c")
      assert.matches(("snake.c(%d): error"):format(line), gtrun(DEVICE .. "demo.lua"), 1, true)
    end)
  end
end)

describe("docs/extending.md", function()
  it("has snippets that build and run", function()
    local page, files = read("docs/extending.md"), {}
    for code in page:gmatch("```c\n(.-)```") do
      files[code:match("luaopen_([%w_]+)") .. ".c"] = code
    end
    folder = scratch.directory(files)
    assert.equal("built shift.so\nbuilt squares.so\n", succeeds("build *.c"))
    local snippets = 0
    for code, printed in page:gmatch("```lua\n(.-)%s*%-%-> ([^\n]*)\n```") do
      local output = gtrun(DEVICE .. "-e " .. support.quote(code))
      if code:find("__global__") and not support.onGpu then
        assert.matches("runs only on a GPU", output)
      else
        assert.equal(printed .. "\n", (output:gsub("\t", " ")))
      end
      snippets = snippets + 1
    end
    assert.equal(select(2, page:gsub("```lua", "")), snippets)
  end)
end)
