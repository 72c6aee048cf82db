import keras


def encoder(config):
    return keras.Sequential([keras.layers.Conv2D(2, 4, 4), keras.layers.Flatten()])
