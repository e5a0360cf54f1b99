local support = require("spec.support")

describe("a script's class that takes a bundled class's name", function()
  it("does not become the parent of other bundled classes", function()
    local script = [[
      require('nn')
      torch.class('nn.Max', 'nn.Module').own = true
      print(nn.Max().own, nn.Min(1):forward(torch.Tensor({ 4, 2, 3 }))[1])]]
    assert.same({ "true\t2\n", 0 }, { support.gtrun("-e " .. support.quote(script)) })
  end)
end)
