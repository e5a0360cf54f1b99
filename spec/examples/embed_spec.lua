local scratch = require("spec.lua.scratch")
local shell = require("spec.embed.shell")
local support = require("spec.support")

describe("embedding", function()
  local folder

  setup(function()
    folder = scratch.directory()
  end)

  teardown(function()
    paths.rmall(folder, "yes")
  end)

  describe("in examples/embed", function()
    local RIGHT = "^" .. ("drew a NAME, saw a NAME %([%d.]+%%%)\n"):rep(4) .. "$"
    for _, name in ipairs({ "disc", "frame", "plus", "cross" }) do
      RIGHT = RIGHT:gsub("NAME", name, 2)
    end

    setup(function()
      local output = support.gtrun("--seed 1 examples/embed/train.lua " .. folder .. "/shapes.t7")
      assert.matches("^saved ", output)
      shell.compile("examples/embed/classify.c", folder)
    end)

    it("names the shapes on the CPU", function()
      assert.matches(RIGHT, shell.must("cd %s; ./host shapes.t7", folder))
    end)

    it("names the shapes on a GPU, or says why there is none", function()
      local output, status =
        shell.run("cd %s; CUDA_VISIBLE_DEVICES= ./host shapes.t7 --gpu", folder)
      assert.matches("^classify: .*no usable GPU", output)
      assert.equal(1, status)
      if not support.onGpu then
        return pending("on a GPU")
      end
      assert.matches(RIGHT, shell.must("cd %s; ./host shapes.t7 --gpu", folder))
    end)

    it("reports a file that is no model for it", function()
      torch.save(folder .. "/other.t7", nn.Linear(3, 2))
      for file, message in pairs({ ["other.t7"] = "nn.Linear(3 -> 2)", host = "not a .t7 file" }) do
        local output, status = shell.run("cd %s; ./host %s", folder, file)
        assert.matches(message, output, 1, true)
        assert.equal(1, status)
      end
    end)
  end)

  describe("in the manual", function()
    local manual = assert(require("pl.file").read("docs/embedding.md"))

    it("has programs that print what it says", function()
      local count = 0
      for source in manual:gmatch("```c\n(.-)```") do
        local dlpack = source:find("dlpack.h", 1, true)
        if not dlpack or pcall(require("gt").dlpack.export, torch.Tensor()) then
          assert(require("pl.file").write(folder .. "/snippet.c", source))
          shell.compile(folder .. "/snippet.c", folder)
          assert.equal(source:match("/%* prints (.-) %*/") .. "\n", shell.must("%s/host", folder))
        end
        count = count + 1
      end
      assert.equal(3, count)
    end)
  end)
end)
