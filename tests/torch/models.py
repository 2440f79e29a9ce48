"""Small models of each family, with random weights. Each function gives one and its inputs."""

import torch
import torch.nn.functional as F
from torch import nn

from examples.flow_model import Flow


def assert_close(found, wanted, share=2e-5):
    slack = share * float(wanted.detach().abs().max())
    torch.testing.assert_close(torch.as_tensor(found), wanted.detach(), rtol=0, atol=slack)


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def settled(model):
    """With batch norms that do something."""
    for each in model.modules():
        if isinstance(each, nn.modules.batchnorm._BatchNorm):
            for values in (each.running_mean, each.running_var, each.weight.data, each.bias.data):
                values.uniform_(0.5, 1.5)
    return model.eval()


class Picking(nn.Module):
    def __init__(self, model, name, **options):
        super().__init__()
        self.model, self.name, self.options = model, name, options

    def forward(self, x, mask=None):
        more = {} if mask is None else {"attention_mask": mask}
        return getattr(self.model(x, **more, **self.options), self.name)


def resnet():
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(embedding_size=8, hidden_sizes=[32, 64], depths=[2, 1], num_labels=5)
    return Picking(ResNetForImageClassification(config), "logits"), (torch.randn(2, 3, 33, 30),)


SMALL = {
    "hidden_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 40,
}


def vit():
    from transformers import ViTConfig, ViTForImageClassification

    config = ViTConfig(image_size=16, patch_size=4, initializer_range=0.2, **SMALL)
    return Picking(ViTForImageClassification(config), "logits"), (torch.randn(2, 3, 16, 16),)


def bert():
    from transformers import BertConfig, BertModel

    model = BertModel(BertConfig(vocab_size=50, initializer_range=0.2, **SMALL))
    mask = (torch.arange(7) < torch.tensor([[7], [4]])).long()
    return Picking(model, "last_hidden_state"), (torch.randint(50, (2, 7)), mask)


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    sizes = {"n_embd": 24, "n_layer": 2, "n_head": 2, "bos_token_id": 0, "eos_token_id": 0}
    model = GPT2LMHeadModel(GPT2Config(vocab_size=50, initializer_range=0.2, **sizes))
    return Picking(model, "logits", use_cache=False), (torch.randint(50, (2, 7)),)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        block = lambda a, b: nn.Sequential(
            nn.Conv2d(a, b, 3, padding=1), nn.GroupNorm(2, b), nn.SiLU()
        )
        self.down, self.middle, self.up = block(1, 8), block(8, 16), block(32, 8)
        self.grow, self.last = nn.ConvTranspose2d(16, 8, 2, 2), nn.Conv2d(8, 2, 1)

    def forward(self, x):
        skip = self.down(x)
        low = self.middle(F.max_pool2d(skip, 2))
        larger = F.interpolate(low, scale_factor=2, mode="bilinear")
        return self.last(self.up(torch.cat([skip, self.grow(low), larger], 1))).softmax(1)


def unet():
    return UNet(), (torch.randn(2, 1, 12, 10),)


class Mobile(nn.Module):
    """DenseNet's growing list, and MobileNet's depthwise layers and gates."""

    def __init__(self):
        super().__init__()
        dense = lambda n: nn.Sequential(nn.BatchNorm2d(n), nn.ReLU(), nn.Conv2d(n, 8, 3, padding=1))
        self.dense = nn.ModuleList(dense(n) for n in (4, 12, 20))
        self.depthwise = nn.Sequential(
            nn.Conv2d(28, 28, 5, 2, 2, groups=28), nn.BatchNorm2d(28), nn.Hardswish()
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(28, 28, 1), nn.Hardsigmoid())

    def forward(self, x):
        features = [x]
        for layer in self.dense:
            features.append(layer(torch.cat(features, 1)))
        y = self.depthwise(F.avg_pool2d(torch.cat(features, 1), 2))
        return y * self.gate(y)


def mobile():
    return Mobile(), (torch.randn(2, 4, 14, 12),)


def flow():
    return Flow(8), (torch.randn(2, 3, 16, 24), torch.randn(2, 3, 16, 24))


FAMILIES = [resnet, vit, bert, gpt2, unet, mobile, flow]
